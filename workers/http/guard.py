"""What every request passes before its body is read: host, origin and token."""

import re
from contextlib import suppress
from ipaddress import ip_address

from fastapi import HTTPException
from starlette.datastructures import Headers
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from lexstream.workers.http.access import CSRF_HEADER, Access, is_same
from lexstream.workers.http.bounds import is_signing_in
from lexstream.workers.http.problems import problem
from lexstream.workers.settings.http import Http, is_loopback

POLICY = (
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; "
    "base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'"
)
REPLY_HEADERS = [
    (b"content-security-policy", POLICY.encode()),
    (b"x-content-type-options", b"nosniff"),
    (b"referrer-policy", b"same-origin"),
    (b"cross-origin-resource-policy", b"same-origin"),
]
SAFE_METHODS = ("GET", "HEAD", "OPTIONS")
HOST = re.compile(r"(?:\[([0-9a-f:.]+)\]|([\w.-]+?))\.?(?::\d*)?")


class Guard:
    """Refuses a request that is not for this server or not from a known caller."""

    def __init__(self, app: ASGIApp, settings: Http, access: Access) -> None:
        self.app, self.settings, self.access = app, settings, access

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        is_api = scope["path"].startswith("/v1")

        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                caching = (b"cache-control", b"no-store" if is_api else b"no-cache")
                message["headers"] = [*message["headers"], *REPLY_HEADERS, caching]
            await send(message)

        headers = Headers(scope=scope)
        try:
            self._check_host(headers.get("host", ""))
            if scope["method"] not in SAFE_METHODS:
                _check_origin(headers)
            if is_api and not is_signing_in(scope):
                self._identify(scope, headers)
        except HTTPException as refusal:
            reply = problem(refusal.status_code, refusal.detail, scope["path"])
            await reply(scope, receive, send_with_headers)
        else:
            await self.app(scope, receive, send_with_headers)

    def _check_host(self, header: str) -> None:
        """Another site's name may be made to lead here. An address cannot be."""
        found = HOST.fullmatch(header.lower())
        host = (found[1] or found[2]) if found else ""
        if is_loopback(host) or host in (self.settings.host.lower(), *self.settings.allowed_hosts):
            return
        with suppress(ValueError):
            if ip_address(host) and not is_loopback(self.settings.host):
                return
        raise HTTPException(400, f"This server is not known as {host[:100]!r}. See http.allowed_hosts.")

    def _identify(self, scope: Scope, headers: Headers) -> None:
        caller = self.access.caller(scope["method"], scope["path"], headers)
        if caller is None:
            raise HTTPException(401, "This needs a valid token, as `Authorization: Bearer TOKEN`.")
        needs_proof = caller.csrf_token if scope["method"] not in SAFE_METHODS else None
        if needs_proof and not is_same(headers.get(CSRF_HEADER, ""), needs_proof):
            raise HTTPException(403, "The session's CSRF token is missing or wrong. Load the page again.")
        scope.setdefault("state", {})["caller"] = caller


def _check_origin(headers: Headers) -> None:
    """Only this keeps another site's page from posting to the routes that need no token."""
    if site := headers.get("sec-fetch-site"):
        is_own = site in ("same-origin", "none")
    else:
        is_own = "origin" not in headers or headers["origin"].partition("://")[2] == headers["host"]
    if not is_own:
        raise HTTPException(403, "Another site's page may not send this request.")
