"""The API on a real socket, in a thread of the test's own process."""

import re
import threading
from contextlib import contextmanager

import httpx

from lexstream.workers.http.backend import Backend
from lexstream.workers.runtime.listening import listen, page_address
from lexstream.workers.runtime.server import index_follower, new_server
from lexstream.workers.storage.private import own_token
from tests.support.processes import wait_for

TOKENS = [
    {"name": "rita", "role": "reader", "token": "of-a-reader"},
    {"name": "Ελένη", "role": "editor", "token": "of-an-editor"},
    {"name": "omar", "role": "editor", "token": "of-another-editor"},
    {"name": "ada", "role": "admin", "token": "of-an-admin"},
]


def bearer(name):
    (token,) = [each["token"] for each in TOKENS if each["name"] == name]
    return {"authorization": f"Bearer {token}"}


def as_owner(system):
    """The header with the token that a server makes where the settings have none."""
    return {"authorization": f"Bearer {own_token(system.services.settings.home)}"}


def printed_link(process):
    return wait_for(lambda: re.search(r"signs you in: (\S+)", process.output()), what=process.output)[1]


def printed_address(process):
    return wait_for(
        lambda: re.search(r"The page and the API are at (\S+)", process.output()), what=process.output
    )[1]


def settle_index(follower):
    while follower.step() == 0:
        pass


@contextmanager
def serving(services):
    """A client. Its `follow()` brings the index up to date, and its `backend` is the server's.

    Where the settings have no tokens, it sends the server's own.
    """
    backend = Backend(services)
    server, follower = new_server(backend), index_follower(backend)
    listening = listen(services.settings.http.model_copy(update={"port": 0}))
    with listening, httpx.Client(base_url=page_address(listening), timeout=120, trust_env=False) as client:
        thread = threading.Thread(target=server.run, args=([listening],), daemon=True)
        thread.start()
        client.backend, client.follow = backend, lambda: settle_index(follower)
        if not backend.access.is_configured:
            client.headers["authorization"] = f"Bearer {own_token(services.settings.home)}"
        try:
            yield client
        finally:
            server.should_exit = server.force_exit = True
            thread.join()


def conformance_checks():
    from schemathesis.checks import CHECKS, load_all_checks

    load_all_checks()
    kinds = ["status_code", "content_type", "response_schema"]
    return CHECKS.get_by_names([f"{kind}_conformance" for kind in kinds])
