"""The results folded by act, and the import of a spreadsheet of decisions on them."""

import tempfile
from collections.abc import Iterator
from contextlib import suppress
from datetime import date
from functools import partial
from pathlib import Path
from typing import Annotated, Literal

from fastapi import APIRouter, HTTPException, Query, Request
from pydantic import BaseModel, Field

from lexstream.pipelines.errors import LexstreamError
from lexstream.schemas.recipe import ModelName
from lexstream.schemas.results import Result
from lexstream.workers.archive.results import result_key
from lexstream.workers.decisions.views import Revision
from lexstream.workers.errors import OutageError
from lexstream.workers.http.access import Caller, Editor, Reader
from lexstream.workers.http.backend import Backend, Served, ServedLanes
from lexstream.workers.http.routes.inbox import BODY, Signer
from lexstream.workers.http.routes.results import with_labels_meant
from lexstream.workers.review.sheet import ImportedRow, import_review_sheet
from lexstream.workers.search.index import DocumentId, IndexedResult, PagedFilter, ReviewState
from lexstream.workers.search.reasons import reasons_for
from lexstream.workers.search.words import TypedSearch

router = APIRouter(tags=["Results"])

MOST_COPIES = 500  # results of one act


class ListedResult(BaseModel):
    """A result as a row of a list."""

    result: Result = Field(description="As published")
    revision: str = Field(description="To send as `seen` with a decision")
    review: ReviewState = Field(description="With a decision at this server that is not published yet")
    is_pending: bool = Field(description="`review` is ahead of the result")


class ListedAct(ListedResult):
    """An act, by the newest of its texts that meets the filter."""

    others: int = Field(description=f"How many other results it has, up to {MOST_COPIES - 1}")
    languages: list[str] = Field(description="Of all its results")
    words: list[str] = Field(description="Those of the title that `q` matched")
    reasons: list[str] = Field(description="Why it was found")


class ActsPage(BaseModel):
    """Some of the acts that have a result that meets a filter."""

    acts: list[ListedAct]
    total: int = Field(description="Acts, on all pages")
    results: int = Field(description="Their results that meet the filter")
    undated: int = Field(description="Acts that a filter on dates left out, since they have no date or year")
    next: str | None = Field(description="The `cursor` of the next page")
    is_complete: bool = Field(description="False while the index is catching up with the store")


class SheetRow(BaseModel):
    """What became of one row of a spreadsheet."""

    place: str
    document: str
    outcome: Literal["recorded", "unchanged", "stale", "invalid"]
    remark: str
    is_forwarded: bool = Field(description="If not, it is published when the workers are back")
    notes: list[str]


@router.get("/acts")
def list_acts(wanted: Annotated[PagedFilter, Query()], caller: Reader, backend: Served) -> ActsPage:
    """As `/results`, with an act's versions, languages and copies folded. A number finds withdrawn ones."""
    wanted, typed = with_labels_meant(wanted, backend), TypedSearch(wanted.q)
    find = backend.index.find_all if wanted.cursor else backend.index.find
    found = find(wanted, wanted.limit, wanted.cursor, by_act=True)
    copies = backend.index.of_same_act(found.keys, MOST_COPIES)
    acts = [
        ListedAct(
            **vars(row),
            others=len(copies[key]) - 1,
            languages=sorted({each.language for each in copies[key] if each.language}),
            words=typed.found_in(row.result.document.title or "", row.result.document.language),
            reasons=reasons_for(row.result, wanted, typed),
        )
        for key, row in _listed([own[0] for own in copies.values() if own], caller, backend)
    ]
    counts = {"total": found.total, "results": found.matches, "undated": found.undated}
    return ActsPage(acts=acts, next=found.next, is_complete=found.is_complete, **counts)


@router.get("/copies")
def list_copies(
    document: DocumentId, caller: Reader, backend: Served, model: ModelName | None = None
) -> list[ListedResult]:
    """The other results of the act that this result is of, the newest text first."""
    (copies,) = backend.index.of_same_act([result_key(document, model)], MOST_COPIES).values()
    return sorted((row for _, row in _listed(copies[1:], caller, backend)), key=_place_among_copies)


@router.post("/import", openapi_extra={"requestBody": BODY})
async def import_sheet(
    request: Request,
    lanes: ServedLanes,
    caller: Editor,
    by: Signer,
    format: Literal["xlsx", "csv"] = "xlsx",
    dry_run: bool = False,
) -> list[SheetRow]:
    """Records the decisions in an edited export, which is the body. A token's name signs every row."""
    data = await request.body()
    if not data:
        raise HTTPException(422, "The file is empty.")
    return await lanes.run("exports", request, partial(_import, format, data, by, caller.has_token, dry_run))


def _place_among_copies(row: ListedResult) -> tuple[int, str, str, str]:
    about = row.result.document
    text_of = about.version_date or about.published or date.min
    return -text_of.toordinal(), about.language or "", about.id, row.result.model_name or ""


def _listed(
    indexed: list[IndexedResult], caller: Caller, backend: Backend
) -> Iterator[tuple[str, ListedResult]]:
    by_key = {each.key: each for each in indexed}
    for key, result in backend.services.archive.records.each(by_key):
        shown = result if caller.sees_reasons else result.without_reasons()
        # The index may also be behind the store, and then it knows of no later decision.
        own = by_key[key]
        review = own.review if own.sequence == result.sequence else result.review_state
        revision, is_pending = str(Revision.of_result(result)), review != result.review_state
        yield key, ListedResult(result=shown, revision=revision, review=review, is_pending=is_pending)


def _import(
    kind: str, data: bytes, by: str, has_token: bool, dry_run: bool, backend: Backend
) -> list[SheetRow]:
    def told(row: ImportedRow) -> SheetRow:
        if row.after and not dry_run:
            with suppress(OutageError):  # the decision is recorded, whatever becomes of the index
                view = row.after.view
                backend.index.note_decision(row.after.result, view.review_state, view.needs_review)
        return SheetRow.model_validate(row._asdict())

    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder, f"sheet.{kind}")
        file.write_bytes(data)
        decider = backend.services.decider
        rows = import_review_sheet(decider, file, by, None, dry_run=dry_run, trusts_names=not has_token)
        try:
            return list(map(told, rows))
        except OutageError:
            raise
        except LexstreamError as error:
            message = str(error).replace(str(file), "this file")
            raise LexstreamError(message[0].upper() + message[1:]) from None
