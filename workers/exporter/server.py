"""The HTTP server that speaks for one process and its children."""

import errno
import logging
import socket
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any
from wsgiref.simple_server import WSGIRequestHandler

from prometheus_client.exposition import ThreadingWSGIServer

from workers.errors import SettingsError
from workers.exporter.endpoints import application
from workers.services import Services
from workers.telemetry.shared_values import forget_predecessor, shared_values

log = logging.getLogger(__name__)


class Handler(WSGIRequestHandler):
    timeout = 10  # a silent client must not keep its thread

    def log_message(self, *_: Any) -> None:
        pass


class Server(ThreadingWSGIServer):
    def __init__(self, host: str, port: int) -> None:
        self.address_family = socket.AF_INET6 if ":" in host else socket.AF_INET
        super().__init__((host, port), Handler)

    def handle_error(self, *_: Any) -> None:
        log.debug("A request failed", exc_info=True)


@contextmanager
def monitored(role: str, services: Services) -> Iterator[None]:
    """Enter this before importing a module that defines metrics, or they will not be served."""
    with shared_values():
        from workers.telemetry.metrics import start_at_zero

        start_at_zero(role)
        if role == "infer":
            _sample_gpu_in_children()
        address = services.settings.monitoring
        server = _listen(address.host, address.port)
        server.set_app(application(role, services))
        threading.Thread(target=server.serve_forever, name="monitoring", daemon=True).start()
        log.info("Metrics at http://%s:%d/metrics", address.host, server.server_port)
        yield


def _sample_gpu_in_children() -> None:
    from celery.signals import worker_process_init

    from workers.telemetry.gpu import watch_gpu

    def start(**_: Any) -> None:
        forget_predecessor()
        watch_gpu()

    worker_process_init.connect(start, weak=False)


def _listen(host: str, port: int) -> Server:
    try:
        return Server(host, port)
    except OSError as error:
        if error.errno != errno.EADDRINUSE:
            raise SettingsError(
                f"Cannot serve metrics on {host}:{port}. See [monitoring]: {error}"
            ) from error
        log.warning("Port %d is taken, so the metrics are served on a free one", port)
        return Server(host, 0)
