"""/metrics, /healthz and /readyz of every role, and beat's /backlog for an autoscaler."""

import json
from collections.abc import Callable, Iterable
from functools import partial
from http import HTTPStatus
from wsgiref.types import StartResponse, WSGIApplication, WSGIEnvironment

from prometheus_client import CollectorRegistry, make_wsgi_app
from prometheus_client.multiprocess import MultiProcessCollector

from workers.errors import OutageError
from workers.exporter.collectors import ProcessCollector
from workers.services import Services
from workers.telemetry import health

Reply = tuple[HTTPStatus, object]


def application(role: str, services: Services) -> WSGIApplication:
    registry = CollectorRegistry()
    MultiProcessCollector(registry)  # type: ignore[no-untyped-call]
    registry.register(ProcessCollector(role))
    pages: dict[str, Callable[[], Reply]] = {
        "/healthz": partial(_probe, health.is_alive),
        "/readyz": partial(_probe, health.is_ready),
    }
    if role == "beat":
        from workers.exporter.system import chunks_by_role, system_collector

        registry.register(system_collector(services))
        pages["/backlog"] = partial(_unless_outage, partial(chunks_by_role, services.ledger))
    return partial(_respond, make_wsgi_app(registry), pages)


def _respond(
    metrics: WSGIApplication,
    pages: dict[str, Callable[[], Reply]],
    request: WSGIEnvironment,
    start_response: StartResponse,
) -> Iterable[bytes]:
    path = request["PATH_INFO"]
    if path == "/metrics":
        return metrics(request, start_response)
    status, body = pages[path]() if path in pages else (HTTPStatus.NOT_FOUND, {"paths": ["/metrics", *pages]})
    start_response(f"{status.value} {status.phrase}", [("Content-Type", "application/json")])
    return [json.dumps(body).encode()]


def _probe(passes: Callable[[], bool]) -> Reply:
    return HTTPStatus.OK if passes() else HTTPStatus.SERVICE_UNAVAILABLE, health.states()


def _unless_outage(read: Callable[[], object]) -> Reply:
    """Zeros in place of an error would have the autoscaler remove workers."""
    try:
        return HTTPStatus.OK, read()
    except OutageError:
        return HTTPStatus.SERVICE_UNAVAILABLE, {"error": "The ledger is unreachable."}
