"""Signing a browser in and out."""

import logging

from fastapi import APIRouter, HTTPException, Request, Response
from fastapi.responses import RedirectResponse
from pydantic import BaseModel, Field

from lexstream.workers.errors import OutageError
from lexstream.workers.http.access import SESSION_SECONDS, Access, Caller
from lexstream.workers.http.backend import Backend, Served
from lexstream.workers.settings.http import AccessRole

log = logging.getLogger(__name__)
router = APIRouter(tags=["Session"])


class Credentials(BaseModel):
    """What a browser signs in with."""

    token: str


class Session(BaseModel):
    """Who the caller is, and how much a request may hold."""

    name: str
    role: AccessRole
    has_token: bool = Field(description="Whether the token has a name. If not, a decision may give any.")
    csrf_token: str | None = Field(description="To send as X-CSRF-Token, with the cookie")
    max_batch: int
    max_body_bytes: int


@router.get("/session")
async def show_session(request: Request, backend: Served) -> Session:
    """Who the caller is, and the server's limits."""
    return _session(request.state.caller, backend)


@router.post("/session", openapi_extra={"security": []})
async def sign_in(given: Credentials, request: Request, response: Response, backend: Served) -> Session:
    """Exchanges a token for a cookie, so that the page never keeps the token."""
    caller = _start_session(given.token, request, response, backend.access)
    if caller is None:
        raise HTTPException(401, "That token is not known. Ask whoever runs lexstream for yours.")
    return _session(caller, backend)


@router.delete("/session", status_code=204)
def sign_out(request: Request, response: Response, backend: Served) -> None:
    """Ends the session, so that a copy of its cookie is of no use either."""
    access = backend.access
    response.delete_cookie(access.cookie)
    try:
        access.end_session(request.cookies.get(access.cookie, ""))
    except OutageError as outage:
        log.warning("A session has ended on this server alone: %s", outage)


def sign_in_by_link(token: str, request: Request, access: Access) -> Response:
    """Redirects whether or not the token is right, so that no page is ever shown at an address that holds it.

    A configured token is not taken from a link, which a proxy would log.
    """
    response = RedirectResponse("./", 303)
    if not access.is_configured:
        _start_session(token, request, response, access)
    return response


def _start_session(token: str, request: Request, response: Response, access: Access) -> Caller | None:
    cookie = access.new_session(token)
    if not cookie:
        return None
    is_secure = request.headers.get("origin", "").startswith("https:")  # a proxy ends the TLS
    response.set_cookie(
        access.cookie, cookie, SESSION_SECONDS, secure=is_secure, httponly=True, samesite="strict"
    )
    return access.session_caller(cookie)


def _session(caller: Caller, backend: Backend) -> Session:
    return Session(
        **caller._asdict(), **backend.settings.http.model_dump(include={"max_batch", "max_body_bytes"})
    )
