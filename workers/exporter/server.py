"""The HTTP server of one process and its children: /metrics, /healthz, /readyz and beat's /backlog.

They count in shared files, whose number never grows.
"""

import errno
import fcntl
import json
import logging
import os
import shutil
import socket
import tempfile
import threading
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from http import HTTPStatus
from pathlib import Path
from typing import Any
from wsgiref.simple_server import WSGIRequestHandler
from wsgiref.types import StartResponse, WSGIApplication, WSGIEnvironment

from billiard.process import current_process
from prometheus_client import CollectorRegistry, make_wsgi_app, multiprocess, values
from prometheus_client.exposition import ThreadingWSGIServer
from prometheus_client.multiprocess import MultiProcessCollector

from lexstream.workers.errors import OutageError, SettingsError
from lexstream.workers.exporter.collectors import ProcessCollector
from lexstream.workers.services import Services
from lexstream.workers.storage.fence import closing_descriptor
from lexstream.workers.telemetry import health

log = logging.getLogger(__name__)
PageReply = tuple[HTTPStatus, object]

FOLDER_PREFIX = "lexstream-metrics-"


class Handler(WSGIRequestHandler):
    """Answers one request, and logs nothing."""

    timeout = 10  # a silent client must not keep its thread

    def log_message(self, *_: Any) -> None:
        pass


class MetricsServer(ThreadingWSGIServer):
    """Listens on IPv4 or IPv6, with a thread for each request."""

    def __init__(self, host: str, port: int) -> None:
        self.address_family = socket.AF_INET6 if ":" in host else socket.AF_INET
        super().__init__((host, port), Handler)

    def handle_error(self, *_: Any) -> None:
        log.debug("A request failed", exc_info=True)


@contextmanager
def monitored(role: str, services: Services) -> Iterator[None]:
    """Enter this before a metric takes a value, as one without labels does when its module is imported."""
    with shared_values():
        from lexstream.workers.telemetry.metrics import start_at_zero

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

    from lexstream.workers.telemetry.gpu import watch_gpu

    def start(**_: Any) -> None:
        # A new child inherits the counts of the one that it replaces, but not its gauges.
        multiprocess.mark_process_dead(_slot())  # type: ignore[no-untyped-call]
        watch_gpu()

    worker_process_init.connect(start, weak=False)


def _listen(host: str, port: int) -> MetricsServer:
    try:
        return MetricsServer(host, port)
    except OSError as error:
        if error.errno != errno.EADDRINUSE:
            raise SettingsError(
                f"Cannot serve metrics on {host}:{port}. See [monitoring]: {error}"
            ) from error
        log.warning("Port %d is taken, so the metrics are served on a free one", port)
        return MetricsServer(host, 0)


def application(role: str, services: Services) -> WSGIApplication:
    registry = CollectorRegistry()
    MultiProcessCollector(registry)  # type: ignore[no-untyped-call]
    registry.register(ProcessCollector(role))
    pages: dict[str, Callable[[], PageReply]] = {
        "/healthz": partial(_probe, health.is_alive),
        "/readyz": partial(_probe, health.is_ready),
    }
    if role == "beat":
        from lexstream.workers.exporter.system import chunks_by_role, system_collector

        registry.register(system_collector(services))
        pages["/backlog"] = partial(_unless_outage, partial(chunks_by_role, services.ledger))
    metrics: WSGIApplication = make_wsgi_app(registry)
    not_found = HTTPStatus.NOT_FOUND, {"paths": ["/metrics", *pages]}

    def respond(request: WSGIEnvironment, start_response: StartResponse) -> Iterable[bytes]:
        path = request["PATH_INFO"]
        if path == "/metrics":
            return metrics(request, start_response)
        status, body = pages[path]() if path in pages else not_found
        start_response(f"{status.value} {status.phrase}", [("Content-Type", "application/json")])
        return [json.dumps(body).encode()]

    return respond


def _probe(passes: Callable[[], bool]) -> PageReply:
    status = HTTPStatus.OK if passes() else HTTPStatus.SERVICE_UNAVAILABLE
    return status, health.states() | dict.fromkeys(health.loading(), "loading")


def _unless_outage(read: Callable[[], object]) -> PageReply:
    """Zeros in place of an error would have the autoscaler remove workers."""
    try:
        return HTTPStatus.OK, read()
    except OutageError:
        return HTTPStatus.SERVICE_UNAVAILABLE, {"error": "The ledger is unreachable."}


@contextmanager
def shared_values() -> Iterator[None]:
    """Metrics that are defined from here on are shared with the children of this process."""
    _remove_abandoned()
    with _locked_folder() as folder:
        os.environ["PROMETHEUS_MULTIPROC_DIR"] = str(folder)
        # The library's only way to name the files other than by pid.
        values.ValueClass = values.MultiProcessValue(_slot)  # type: ignore[no-untyped-call]
        yield


def _slot() -> str:
    """Files are named after the place in Celery's pool, since by pid each new child would add some."""
    return str(getattr(current_process(), "index", "parent"))


@contextmanager
def _locked_folder() -> Iterator[Path]:
    hidden = Path(tempfile.mkdtemp(prefix=f".{FOLDER_PREFIX}"))
    with _lock(hidden):  # before its name lets another process take it for abandoned
        folder = hidden.rename(hidden.with_name(hidden.name.removeprefix(".")))
        try:
            yield folder
        finally:
            shutil.rmtree(folder, ignore_errors=True)


def _remove_abandoned() -> None:
    """A killed process leaves its folder, but not its lock."""
    for folder in Path(tempfile.gettempdir()).glob(f"{FOLDER_PREFIX}*"):
        with suppress(OSError), _lock(folder):
            shutil.rmtree(folder)


@contextmanager
def _lock(folder: Path) -> Iterator[None]:
    with closing_descriptor(os.open(folder, os.O_RDONLY | os.O_DIRECTORY)) as descriptor:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        yield
