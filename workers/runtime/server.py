"""`lexstream serve`: the API and the page, and the loops that keep them in step with the store."""

import socket
import threading

import uvicorn

from lexstream.workers.archive.results import WrittenKeys
from lexstream.workers.http.app import create_app
from lexstream.workers.http.backend import Backend, Lanes
from lexstream.workers.http.bounds import BoundedConnection
from lexstream.workers.runtime.process import repeat, stop_on_signal
from lexstream.workers.search.following import IndexFollower
from lexstream.workers.services import Services

# Past a load balancer's 60 s. If we closed an idle connection first, a request sent on it would get a 502.
KEEP_ALIVE_SECONDS = 75


class Server(uvicorn.Server):
    """Ends slow work when it stops, instead of waiting for it."""

    def __init__(self, options: uvicorn.Config, lanes: Lanes) -> None:
        super().__init__(options)
        self._lanes = lanes

    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        self._lanes.stop()
        await super().shutdown(sockets)


def index_follower(backend: Backend) -> IndexFollower:
    services = backend.services
    return IndexFollower(
        backend.index, services.archive, WrittenKeys(services.redis), services.ledger.count_unfinished
    )


def new_server(backend: Backend) -> uvicorn.Server:
    lanes = Lanes(backend.settings.http)
    options = uvicorn.Config(
        create_app(backend, lanes),
        http=BoundedConnection,
        lifespan="off",
        ws="none",
        log_config=None,
        access_log=False,  # its lines would hold what editors search for
        proxy_headers=False,
        server_header=False,
        timeout_keep_alive=KEEP_ALIVE_SECONDS,
        timeout_graceful_shutdown=round(backend.settings.work.drain_seconds),
    )
    return Server(options, lanes)


def run_server(services: Services, listening: socket.socket) -> None:
    backend, stop = Backend(services), stop_on_signal()
    loops = {"search index": index_follower(backend).step, "sign-outs": backend.access.learn_of_sign_outs}
    for name, step in loops.items():
        threading.Thread(target=repeat, args=(name, step, stop), daemon=True).start()
    new_server(backend).run([listening])
