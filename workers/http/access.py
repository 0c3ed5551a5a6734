"""Who is calling: a token's holder, a browser that has signed in with one, or anyone on this machine."""

import base64
import getpass
import hmac
import secrets
import time
from collections.abc import Awaitable, Callable
from contextlib import suppress
from typing import Annotated, NamedTuple, get_args

from fastapi import Depends, HTTPException, Request
from starlette.datastructures import Headers
from starlette.requests import cookie_parser

from workers.settings.http import AccessRole, Http, NamedToken

COOKIE, CSRF_HEADER = "lexstream_session", "x-csrf-token"
SESSION_SECONDS = 12 * 3600
ROLES = get_args(AccessRole)


class Caller(NamedTuple):
    name: str
    role: AccessRole
    has_token: bool = True
    csrf_token: str | None = None  # set if a cookie speaks for the caller


class Access:
    """A session is signed with its token, so it needs no storage and ends when the token is changed."""

    def __init__(self, settings: Http) -> None:
        self.tokens = settings.named_tokens
        self._anyone = None if self.tokens else Caller(_login_name(), "admin", has_token=False)

    def caller(self, headers: Headers) -> Caller | None:
        if self._anyone:
            return self._anyone
        if authorization := headers.get("authorization"):
            if held := self.holder(_token_in(authorization)):
                return Caller(held.name, held.role)
            if not authorization.lower().startswith("basic "):  # which may be meant for a proxy
                return None
        return self.session_caller(cookie_parser(headers.get("cookie", "")).get(COOKIE, ""))

    def holder(self, token: str) -> NamedToken | None:
        return next((each for each in self.tokens if is_same(token, each.token.get_secret_value())), None)

    def new_session(self, held: NamedToken) -> str:
        terms = f"{int(time.time()) + SESSION_SECONDS}.{secrets.token_hex(8)}"
        return f"{terms}.{_signature(held, 'session', terms)}"

    def session_caller(self, cookie: str) -> Caller | None:
        terms, _, signature = cookie.rpartition(".")
        for held in self.tokens:
            if is_same(signature, _signature(held, "session", terms)) and time.time() < int(
                terms.split(".")[0]
            ):
                return Caller(held.name, held.role, csrf_token=_signature(held, "csrf", terms))
        return None


def at_least(role: AccessRole) -> Callable[[Request], Awaitable[Caller]]:
    async def check(request: Request) -> Caller:
        caller: Caller = request.state.caller  # the guard has let nobody else through
        if ROLES.index(caller.role) < ROLES.index(role):
            raise HTTPException(403, f"This needs the role {role}, and {caller.name} has {caller.role}.")
        return caller

    return check


Editor = Annotated[Caller, Depends(at_least("editor"))]
EDITORS, ADMINS = [Depends(at_least("editor"))], [Depends(at_least("admin"))]


def is_same(given: str, secret: str) -> bool:
    return hmac.compare_digest(given.encode(errors="replace"), secret.encode())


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
