"""Signing a browser in and out."""

from fastapi import APIRouter, HTTPException, Request, Response
from pydantic import BaseModel, Field

from workers.http.access import COOKIE, SESSION_SECONDS, Caller
from workers.http.backend import Backend, Served
from workers.settings.http import AccessRole

router = APIRouter(tags=["Session"])


class Credentials(BaseModel):
    token: str


class Session(BaseModel):
    name: str
    role: AccessRole
    has_token: bool = Field(description="If not, the server has no tokens, and a decision may give any name")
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
    access = backend.access
    cookie = access.new_session(held) if (held := access.holder(given.token.strip())) else ""
    if not (caller := access.session_caller(cookie)):
        raise HTTPException(401, "That token is not known. Ask whoever runs lexstream for yours.")
    is_secure = request.headers.get("origin", "").startswith("https:")  # a proxy ends the TLS
    response.set_cookie(COOKIE, cookie, SESSION_SECONDS, secure=is_secure, httponly=True, samesite="strict")
    return _session(caller, backend)


@router.delete("/session", status_code=204)
async def sign_out(response: Response) -> None:
    response.delete_cookie(COOKIE)


def _session(caller: Caller, backend: Backend) -> Session:
    return Session(
        **caller._asdict(), **backend.settings.http.model_dump(include={"max_batch", "max_body_bytes"})
    )
