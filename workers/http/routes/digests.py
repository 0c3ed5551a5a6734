"""Digests and previews for admins, and the feeds, each of which its own secret opens."""

import hashlib
import logging
from datetime import datetime
from typing import Annotated, Any, Literal

from fastapi import APIRouter, HTTPException, Query, Request, Response
from pydantic import BaseModel, Field

from lexstream.pipelines.errors import LexstreamError
from lexstream.workers.digests.entries import Digest
from lexstream.workers.digests.formats import render
from lexstream.workers.http.access import ADMINS
from lexstream.workers.http.backend import Served
from lexstream.workers.http.routes.subscriptions import SubscriptionSettings
from lexstream.workers.subscriptions.managing import draft, moment_of

log = logging.getLogger(__name__)

router = APIRouter(prefix="/subscriptions", tags=["Subscriptions"], dependencies=ADMINS)
feeds = APIRouter(include_in_schema=False)

MEDIA_TYPES = {"html": "text/html", "markdown": "text/markdown", "atom": "application/atom+xml"}
IN_FORMATS: dict[str, Any] = {
    "response_model": Digest,
    "responses": {200: {"content": {media_type: {} for media_type in MEDIA_TYPES.values()}}},
}

Since = Annotated[str, Query(max_length=40, description="A date, a time, or an age such as 12h, 7d or 2w")]
Format = Annotated[Literal["json", "html", "markdown", "atom"], Query(alias="format")]
Signed = Annotated[bool, Query(description="Leave out what no editor has signed")]


class PreviewRequest(SubscriptionSettings):
    """A subscription as it would be added."""

    name: str = "preview"


class FeedState(BaseModel):
    """Whether a subscription has a feed."""

    is_open: bool
    signed: bool = False
    created: datetime | None = None


class FeedAddress(BaseModel):
    """Where a feed is read."""

    url: str = Field(description="It holds the secret, and is not shown again")


@router.post("/preview", **IN_FORMATS)
def preview_subscription(
    asked: PreviewRequest,
    backend: Served,
    since: Since = "30d",
    wanted: Format = "json",
    signed: Signed = False,
) -> Digest | Response:
    """What it would have taken. Nothing is saved."""
    subscription = draft(asked.name, asked.model_dump(exclude_unset=True))
    return _reply(backend.services.digests.preview(subscription, moment_of(since), signed=signed), wanted)


@router.get("/{name}/digest", **IN_FORMATS)
def show_digest(
    name: str, backend: Served, since: Since = "7d", wanted: Format = "json", signed: Signed = False
) -> Digest | Response:
    """One entry for each act that it has matched."""
    services = backend.services
    digest = services.digests.of(services.subscriptions.named(name), moment_of(since), signed=signed)
    return _reply(digest, wanted)


@router.get("/{name}/feed")
def show_feed(name: str, backend: Served) -> FeedState:
    record = backend.services.feeds.record_of(backend.services.subscriptions.named(name))
    if record is None:
        return FeedState(is_open=False)
    return FeedState(is_open=True, signed=record.signed, created=record.created)


@router.post("/{name}/feed", status_code=201)
def open_feed(name: str, request: Request, backend: Served, signed: Signed = False) -> FeedAddress:
    """Makes a new address for its Atom feed. An earlier one stops working."""
    path = backend.services.feeds.open(backend.services.subscriptions.named(name), signed=signed)
    server = backend.settings.http.public_url or str(request.base_url).rstrip("/")
    return FeedAddress(url=server + path)


@router.delete("/{name}/feed", status_code=204)
def close_feed(name: str, backend: Served) -> None:
    backend.services.feeds.close(backend.services.subscriptions.named(name))


@feeds.api_route("/feeds/{name}", methods=["GET", "HEAD"])
def read_feed(name: str, request: Request, backend: Served, key: str = "") -> Response:
    """A wrong key and an unknown name get one answer, since the names are those of clients."""
    try:
        digest = backend.services.feeds.read(name, key)
    except LexstreamError as error:  # its text may name servers and paths
        log.warning("A feed could not be read: %s", error)
        raise HTTPException(503, "The feed cannot be read now. Try again.") from error
    if digest is None:
        raise HTTPException(404, "There is no feed at this address.")
    body = render(digest, "atom").encode()
    tag = f'"{hashlib.sha256(body).hexdigest()[:32]}"'
    if tag in request.headers.get("if-none-match", ""):
        return Response(status_code=304, headers={"etag": tag})
    return Response(body, headers={"etag": tag}, media_type=_media_type("atom"))


def _reply(digest: Digest, wanted: str) -> Digest | Response:
    return digest if wanted == "json" else Response(render(digest, wanted), media_type=_media_type(wanted))


def _media_type(wanted: str) -> str:
    return f"{MEDIA_TYPES[wanted]}; charset=utf-8"
