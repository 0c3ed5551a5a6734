"""The socket of `lexstream serve`. Under `up` the supervisor holds it, so its address outlasts restarts."""

import errno
import logging
import os
import socket
import stat
import sys

from lexstream.workers.errors import SettingsError
from lexstream.workers.settings import Settings
from lexstream.workers.settings.http import Http, is_loopback, local_url
from lexstream.workers.storage.private import own_token

log = logging.getLogger(__name__)

SHORTEST_TOKEN = 10
FEWEST_DISTINCT_CHARACTERS = 5
PLACEHOLDERS = ("change-me", "change_me", "changeme", "password")


def listen(settings: Http, *, or_any_port: bool = False) -> socket.socket:
    check_exposure(settings)
    check_tokens(settings)
    host, port = settings.host, settings.port
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        listening = socket.create_server((host, port), family=family, backlog=512)
    except OSError as error:
        if not (or_any_port and error.errno == errno.EADDRINUSE):
            raise SettingsError(
                f"Cannot listen on {host}:{port}. See http.host and http.port. {error}"
            ) from error
        log.warning("Port %d is taken, so the page is served on a free one", port)
        listening = socket.create_server((host, 0), family=family, backlog=512)
    # Connections inherit it. asyncio sets it only on sockets of its own making.
    listening.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listening


def check_exposure(settings: Http) -> None:
    """A name in `allowed_hosts` means that a proxy brings others in."""
    outside = [host for host in (settings.host, *settings.allowed_hosts) if not is_loopback(host)]
    if outside and not settings.named_tokens:
        raise SettingsError(
            f"Other machines can reach {outside[0]}, so the API needs a token. "
            "Set LEXSTREAM_HTTP__TOKEN, or [[http.tokens]] in the settings."
        )


def check_tokens(settings: Http) -> None:
    """Here and not in the settings, so that a weak token stops no worker that shares them."""
    for held in settings.named_tokens:
        token = held.token.get_secret_value()
        is_short = len(token) < SHORTEST_TOKEN or len(set(token)) < FEWEST_DISTINCT_CHARACTERS
        if is_short or token.lower().startswith(PLACEHOLDERS):
            raise SettingsError(
                f"The token of {held.name} is easy to guess. Make one with `openssl rand -hex 24`."
            )


def invitation(listening: socket.socket, settings: Settings) -> str:
    """What `up` and `serve` print: the address, and with the home folder's token a link that signs in."""
    address = page_address(listening)
    where = f"The page and the API are at {address}"
    if settings.http.named_tokens:
        return where
    token = own_token(settings.home)
    if settings.http.print_link and _keep_output_private():
        return f"{where}\nThis link signs you in: {address}?token={token}"
    return f"{where}\nSign in with the token that `lexstream token` prints."


def _keep_output_private() -> bool:
    """Closes a file that takes the output to other users. A socket leads to the system's journal."""
    try:
        output = sys.stdout.fileno()
        mode = os.fstat(output).st_mode
        if stat.S_ISREG(mode):
            os.fchmod(output, stat.S_IMODE(mode) & 0o700)
    except OSError:
        return False
    return not stat.S_ISSOCK(mode)


def page_address(listening: socket.socket) -> str:
    host, port = listening.getsockname()[:2]
    return f"{local_url(host, port)}/"
