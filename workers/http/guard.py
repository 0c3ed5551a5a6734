"""What every request passes before its body is read: host, origin, token, size and concurrency."""

import asyncio
import re
from collections import Counter
from contextlib import suppress
from ipaddress import ip_address

from fastapi import HTTPException
from starlette.datastructures import Headers
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from workers.http.access import CSRF_HEADER, Access, is_same
from workers.http.problems import problem
from workers.settings.http import Http, is_loopback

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
SIGN_IN, SIGN_IN_BYTES = ("POST", "/v1/session"), 4096
CLASSIFYING = re.compile(r"/v1/(classify|projects/.*/suggest.*|models/.*/diff)")
HOST = re.compile(r"(?:\[([0-9a-f:.]+)\]|([\w.-]+?))\.?(?::\d*)?")
SILENT_SECONDS = 60  # a body that stalls must not keep its place


class Guard:
    def __init__(self, app: ASGIApp, settings: Http, access: Access) -> None:
        self.app, self.settings, self.access = app, settings, access
        self._in_hand = Counter[bool]()  # by whether they classify, so that those cannot crowd out the page

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        is_api = scope["path"].startswith("/v1")

        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                caching = (b"cache-control", b"no-store" if is_api else b"no-cache")
                message["headers"] = [*message["headers"], *REPLY_HEADERS, caching]
            await send(message)

        headers, kind = Headers(scope=scope), bool(CLASSIFYING.fullmatch(scope["path"]))
        is_signing_in = (scope["method"], scope["path"]) == SIGN_IN
        most = SIGN_IN_BYTES if is_signing_in else self.settings.max_body_bytes
        is_counted = is_api and not is_signing_in  # or those without a token could take every place
        try:
            self._check_host(headers.get("host", ""))
            if scope["method"] not in SAFE_METHODS:
                _check_origin(headers)
            if is_counted:
                self._identify(scope, headers)
            _check_size(int(headers.get("content-length", 0)), most)
            if is_counted and self._in_hand[kind] >= self.settings.max_concurrent:
                raise HTTPException(429, "The server is at http.max_concurrent. Try again in a moment.")
        except HTTPException as refusal:
            return await problem(refusal.status_code, refusal.detail, scope["path"])(
                scope, receive, send_with_headers
            )
        self._in_hand[kind] += is_counted
        try:
            await self.app(scope, _bounded(receive, most), send_with_headers)
        finally:
            self._in_hand[kind] -= is_counted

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


def _check_size(size: int, most: int) -> None:
    if size > most:
        limit = "for signing in" if most == SIGN_IN_BYTES else "(http.max_body_bytes)"
        raise HTTPException(413, f"The request is past the limit of {most:,} bytes {limit}.")


def _bounded(receive: Receive, most: int) -> Receive:
    size = 0

    async def receive_some() -> Message:
        nonlocal size
        try:
            async with asyncio.timeout(SILENT_SECONDS):
                message = await receive()
        except TimeoutError:
            raise HTTPException(408, f"Nothing was sent for {SILENT_SECONDS} seconds.") from None
        size += len(message.get("body", b""))
        _check_size(size, most)
        return message

    return receive_some
