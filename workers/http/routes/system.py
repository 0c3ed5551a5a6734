"""The backlog, the subscriptions and the dead letters."""

import heapq
from typing import Annotated, Any

from fastapi import APIRouter, HTTPException, Query
from pydantic import BaseModel, Field

from lexstream.schemas.work import ALL_MODELS, DocumentHint
from lexstream.workers.archive.dead_letters import FOLDER, DeadLetter
from lexstream.workers.exporter.system import status_report
from lexstream.workers.http.access import ADMINS, Reader
from lexstream.workers.http.backend import Served
from lexstream.workers.search.index import DocumentId
from lexstream.workers.subscriptions.webhook import RefusedResult

router = APIRouter(tags=["System"])


class DeadLettersPage(BaseModel):
    """Some of the documents that no model classified."""

    dead_letters: list[DeadLetter]
    total: int


class RefusedPage(BaseModel):
    """Some of the results that a webhook has set aside."""

    refused: list[RefusedResult]
    total: int


class RetryRequest(BaseModel):
    """The dead letters to try again."""

    documents: list[DocumentId] = Field(min_length=1, fail_fast=True)


@router.get("/status")
def show_status(backend: Served, caller: Reader) -> dict[str, Any]:
    """What `lexstream status --json` prints. Only an admin is told of the subscriptions."""
    return status_report(backend.services, with_subscriptions=caller.sees_subscriptions)


@router.get("/dead-letters")
def list_dead_letters(
    backend: Served,
    limit: Annotated[int, Query(ge=1, le=200)] = 50,
    offset: Annotated[int, Query(ge=0, le=10**9)] = 0,
) -> DeadLettersPage:
    """Newest first."""
    letters = backend.services.dead_letters
    listed = [(entry.modified, entry.key) for entry in letters.store.scan(FOLDER)]
    keys = [key for _, key in heapq.nlargest(offset + limit, listed)[offset:]]
    return DeadLettersPage(
        dead_letters=[letter for _, letter in letters.records.each(keys)], total=len(listed)
    )


@router.post("/dead-letters/retry", status_code=202, dependencies=ADMINS)
def retry_dead_letters(asked: RetryRequest, backend: Served) -> dict[str, int]:
    """One that fails in the same way gives no new result."""
    backend.check_batch(len(asked.documents))
    hints = [DocumentHint(id=each) for each in asked.documents if backend.services.dead_letters.get(each)]
    if not hints:
        raise HTTPException(404, "None of these is a dead letter.")
    backend.services.intake.submit(hints, redo=[ALL_MODELS])
    return {"queued": len(hints)}


@router.get("/refused/{name}", dependencies=ADMINS)
def list_refused(
    name: str,
    backend: Served,
    limit: Annotated[int, Query(ge=1, le=200)] = 50,
    offset: Annotated[int, Query(ge=0, le=10**9)] = 0,
) -> RefusedPage:
    """The results that a webhook has set aside."""
    refused = backend.services.refused
    keys = refused.keys_of(backend.services.subscriptions.named(name))
    records = refused.records.each(keys[offset : offset + limit])
    return RefusedPage(refused=[record for _, record in records], total=len(keys))


@router.post("/refused/{name}/retry", status_code=202, dependencies=ADMINS)
def retry_refused(name: str, backend: Served) -> dict[str, int]:
    """Sends them all again, unchanged."""
    return {"queued": backend.services.refused.retry(backend.services.subscriptions.named(name))}
