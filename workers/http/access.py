"""Who is calling, and the guard that checks host, origin and token before a request's body is read."""

import base64
import getpass
import hmac
import re
import secrets
import time
from collections.abc import Awaitable, Callable
from contextlib import suppress
from functools import partial
from ipaddress import ip_address
from typing import Annotated, NamedTuple, get_args

from fastapi import Depends, HTTPException, Request
from pydantic import BaseModel, SecretStr
from starlette.datastructures import Headers
from starlette.middleware.cors import CORSMiddleware
from starlette.requests import cookie_parser
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from lexstream.workers.http.bounds import is_signing_in
from lexstream.workers.http.problems import problem
from lexstream.workers.settings import Settings
from lexstream.workers.settings.http import AccessRole, Http, NamedToken, is_loopback
from lexstream.workers.storage.private import own_token
from lexstream.workers.storage.records import Records
from lexstream.workers.storage.store import Store

COOKIE, CSRF_HEADER = "lexstream_session", "x-csrf-token"
SESSION_SECONDS = 12 * 3600
ROLES = get_args(AccessRole)
# They store nothing and read no document: classifying, diff, and Annif's API, whose `learn` only refuses.
OPEN_ROUTES = re.compile(
    r"POST /v1/(classify|diff|projects/[^/]+/(suggest|suggest-batch|learn))"
    r"|GET /v1(/|/vocabs|/projects(/[^/]+)?)?"
)
SUGGESTING = re.compile(r"(POST|OPTIONS) /v1/projects/[^/]+/suggest(-batch)?")
SIGNED_OUT_KEY = "signed-out.json"
SIGNED_OUT_POLL_SECONDS = 5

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


class Caller(NamedTuple):
    """Whom a request speaks for."""

    name: str
    role: AccessRole
    has_token: bool = True  # one of the settings, whose name signs the caller's decisions
    csrf_token: str | None = None  # set if a cookie speaks for the caller

    @property
    def sees_reasons(self) -> bool:
        """An editor's reason is an internal note."""
        return self.role != "reader"

    def signature(self, typed: str | None) -> str:
        """A name that was typed counts only on a server without tokens."""
        return self.name if self.has_token else typed or self.name

    @property
    def sees_subscriptions(self) -> bool:
        """Their names are those of a publisher's clients."""
        return self.role == "admin"


STRANGER = Caller("a caller without a token", "reader", has_token=False)


class SignedOut(BaseModel):
    """The sessions that were ended before their time, by their terms."""

    format_version: int = 1
    sessions: set[str] = set()


class Access:
    """Knows the tokens of the settings, or else the home folder's own, and the sessions made from them.

    A session is signed with its token, so it works on every server and ends when the token is changed.
    Only signing out is stored.
    """

    def __init__(self, settings: Settings, store: Store) -> None:
        self.tokens, self.cookie = settings.http.named_tokens, COOKIE
        self.is_configured = bool(self.tokens)
        if not self.is_configured:
            own = NamedToken(name=_login_name(), role="admin", token=SecretStr(own_token(settings.home)))
            self.tokens = [own]
            # A browser keeps one cookie of a name for all ports, and a machine may have several homes.
            self.cookie += "_" + _signature(own, "cookie", "")[:8]
        self._records = Records(store, SignedOut)
        self._signed_out: set[str] = set()

    def caller(self, method: str, path: str, headers: Headers) -> Caller | None:
        """Without configured tokens the server is on loopback, and only then is any route open."""
        caller = self._known_caller(headers)
        if caller is None and not self.is_configured and OPEN_ROUTES.fullmatch(f"{method} {path}"):
            return STRANGER
        return caller

    def new_session(self, token: str) -> str:
        """The value of its cookie, or nothing if the token is not known."""
        held = self._holder(token.strip())
        if held is None:
            return ""
        terms = f"{int(time.time()) + SESSION_SECONDS}.{secrets.token_hex(8)}"
        return f"{terms}.{_signature(held, 'session', terms)}"

    def session_caller(self, cookie: str) -> Caller | None:
        terms, _, signature = cookie.rpartition(".")
        if terms in self._signed_out:
            return None
        for held in self.tokens:
            if _is_same(signature, _signature(held, "session", terms)) and _is_in_time(terms):
                return Caller(held.name, held.role, self.is_configured, _signature(held, "csrf", terms))
        return None

    def end_session(self, cookie: str) -> None:
        """Here at once, and on the other servers when they next read the store."""
        if self.session_caller(cookie) is None:
            return
        terms = cookie.rpartition(".")[0]
        self._signed_out.add(terms)

        def add(stored: SignedOut) -> None:
            stored.sessions = {terms, *filter(_is_in_time, stored.sessions)}

        self._records.update(SIGNED_OUT_KEY, add)

    def learn_of_sign_outs(self) -> float:
        """Returns the seconds until it is due again."""
        stored = self._records.get(SIGNED_OUT_KEY) or SignedOut()
        self._signed_out |= stored.sessions
        return SIGNED_OUT_POLL_SECONDS

    def _known_caller(self, headers: Headers) -> Caller | None:
        authorization = headers.get("authorization")
        if authorization:
            held = self._holder(_token_in(authorization))
            if held:
                return Caller(held.name, held.role, self.is_configured)
            if not authorization.lower().startswith("basic "):  # which may be meant for a proxy
                return None
        return self.session_caller(cookie_parser(headers.get("cookie", "")).get(self.cookie, ""))

    def _holder(self, token: str) -> NamedToken | None:
        return next((each for each in self.tokens if _is_same(token, each.token.get_secret_value())), None)


class Guard:
    """Refuses a request that is not for this server or not from a known caller."""

    def __init__(self, app: ASGIApp, settings: Http, access: Access) -> None:
        self.app, self.settings, self.access = app, settings, access
        self._for_other_sites = CORSMiddleware(
            partial(self._guard, is_invited=True), settings.suggest_origins, ["POST"], ["authorization"]
        )

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        is_suggesting = SUGGESTING.fullmatch(f"{scope['method']} {scope['path']}")
        origin = Headers(scope=scope).get("origin") if is_suggesting else None
        if origin and self._for_other_sites.is_allowed_origin(origin):
            # Another site's page never speaks for the editor who is signed in.
            scope["headers"] = [header for header in scope["headers"] if header[0] != b"cookie"]
            await self._for_other_sites(scope, receive, send)
        else:
            await self._guard(scope, receive, send)

    async def _guard(self, scope: Scope, receive: Receive, send: Send, is_invited: bool = False) -> None:
        is_api = scope["path"].startswith("/v1")

        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                caching = (b"cache-control", b"no-store" if is_api else b"no-cache")
                message["headers"] = [
                    *map(_with_relative_location, message["headers"]),
                    *REPLY_HEADERS,
                    caching,
                ]
            await send(message)

        headers = Headers(scope=scope)
        try:
            self._check_host(headers.get("host", ""))
            if scope["method"] not in SAFE_METHODS and not is_invited:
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
        if needs_proof and not _is_same(headers.get(CSRF_HEADER, ""), needs_proof):
            raise HTTPException(403, "The session's CSRF token is missing or wrong. Load the page again.")
        scope.setdefault("state", {})["caller"] = caller


def at_least(role: AccessRole) -> Callable[[Request], Awaitable[Caller]]:
    async def check(request: Request) -> Caller:
        caller: Caller = request.state.caller  # the guard has let nobody else through
        if ROLES.index(caller.role) < ROLES.index(role):
            raise HTTPException(403, f"This needs the role {role}, and {caller.name} has {caller.role}.")
        return caller

    return check


Reader = Annotated[Caller, Depends(at_least("reader"))]
Editor = Annotated[Caller, Depends(at_least("editor"))]
EDITORS, ADMINS = [Depends(at_least("editor"))], [Depends(at_least("admin"))]


def _with_relative_location(header: tuple[bytes, bytes]) -> tuple[bytes, bytes]:
    """A redirect then keeps the scheme and port of any proxy, and no forwarded header has to be trusted."""
    name, value = header
    return (name, re.sub(rb"^http://[^/]*/+", b"/", value)) if name == b"location" else header


def _is_same(given: str, secret: str) -> bool:
    return hmac.compare_digest(given.encode(errors="replace"), secret.encode())


def _is_in_time(terms: str) -> bool:
    return time.time() < int(terms.partition(".")[0])


def _token_in(authorization: str) -> str:
    """As a password too, since all that some clients of Annif can be given is a URL."""
    scheme, _, value = authorization.partition(" ")
    if scheme.lower() == "basic":
        with suppress(ValueError):
            return base64.b64decode(value).decode().partition(":")[2]
    return value.strip() if scheme.lower() == "bearer" else ""


def _signature(held: NamedToken, purpose: str, terms: str) -> str:
    return hmac.new(
        held.token.get_secret_value().encode(), f"{purpose}.{terms}".encode(), "sha256"
    ).hexdigest()


def _login_name() -> str:
    try:
        return getpass.getuser()
    except (KeyError, OSError):  # a container's user may have no name
        return "editor"


def _check_origin(headers: Headers) -> None:
    """Only this keeps another site's page from posting to the routes that need no token."""
    site = headers.get("sec-fetch-site")
    if site:
        is_own = site in ("same-origin", "none")
    else:
        is_own = "origin" not in headers or headers["origin"].partition("://")[2] == headers["host"]
    if not is_own:
        raise HTTPException(403, "Another site's page may not send this request.")
