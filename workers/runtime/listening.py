"""The socket of `lexstream serve`. Under `up` the supervisor holds it, so its address outlasts restarts."""

import errno
import logging
import socket

from workers.errors import SettingsError
from workers.settings.http import Http, is_loopback

log = logging.getLogger(__name__)


def listen(settings: Http, *, or_any_port: bool = False) -> socket.socket:
    check_exposure(settings)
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


def page_address(listening: socket.socket) -> str:
    host, port = listening.getsockname()[:2]
    host = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(host, host)
    return f"http://{f'[{host}]' if ':' in host else host}:{port}/"
