"""Serves the metrics of one process and its children."""

import logging
import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager

from workers.services import Services

log = logging.getLogger(__name__)


@contextmanager
def monitored(role: str, services: Services) -> Iterator[None]:
    """Enter this before anything imports prometheus_client, which reads its folder on import."""
    with tempfile.TemporaryDirectory(prefix=f"lexstream-{role}-") as folder:
        os.environ["PROMETHEUS_MULTIPROC_DIR"] = folder
        from prometheus_client import CollectorRegistry, multiprocess, start_http_server

        registry, address = CollectorRegistry(), services.settings.monitoring
        multiprocess.MultiProcessCollector(registry)  # type: ignore[no-untyped-call]
        try:
            server, _ = start_http_server(address.port, address.host, registry)
        except OSError as error:
            log.warning("Cannot serve metrics on port %d (%s), so taking a free one", address.port, error)
            server, _ = start_http_server(0, address.host, registry)
        log.info("Metrics at http://%s:%d/metrics", address.host, server.server_port)
        yield
