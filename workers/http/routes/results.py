"""The current results, and all that is known of one document. The index only finds their keys."""

import tempfile
from collections.abc import Iterable, Iterator
from functools import partial
from pathlib import Path
from typing import Annotated, Literal, TypeVar

from fastapi import APIRouter, HTTPException, Query, Request, Response
from fastapi.concurrency import run_in_threadpool
from pydantic import BaseModel, Field

from lexstream.pipelines.corpora.hierarchy import split_label
from lexstream.schemas.decisions import HistoryEntry
from lexstream.schemas.recipe import ModelName
from lexstream.schemas.results import Result
from lexstream.workers.archive.results import NO_MODEL, result_key
from lexstream.workers.decisions.views import Revision
from lexstream.workers.http.access import Caller, Reader
from lexstream.workers.http.backend import Backend, Served, ServedLanes
from lexstream.workers.review.sheet import write_review_sheet
from lexstream.workers.search.index import DocumentId, PagedFilter, ResultFilter
from lexstream.workers.search.labels import labels_meant

router = APIRouter(tags=["Results"])

Wanted = TypeVar("Wanted", bound=ResultFilter)
MOST_EXPORTED = 10_000
SHEET_TYPES = {"xlsx": "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet", "csv": "text/csv"}


class ResultsPage(BaseModel):
    """Some of the results that meet a filter."""

    results: list[Result]
    revisions: list[str] = Field(description="Of each result, to send as `seen` with a decision")
    total: int = Field(description="On all pages")
    next: str | None = Field(description="The `cursor` of the next page")
    is_complete: bool = Field(description="False while the index is catching up with the store")


class DocumentRecord(BaseModel):
    """All that is known of one document."""

    results: list[Result] = Field(description="The current ones, one for each model")
    history: list[HistoryEntry] = Field(description="Every result and decision, oldest first")


class NamedResult(BaseModel):
    """Names one model's result for one document."""

    document: DocumentId
    model: ModelName | None


class ExportRequest(BaseModel, extra="forbid"):
    """Which results go into a spreadsheet."""

    format: Literal["xlsx", "csv"] = "xlsx"
    results: list[NamedResult] | None = Field(
        None, fail_fast=True, description="By default, all that meet `filter`"
    )
    filter: ResultFilter = ResultFilter()


@router.get("/results")
def list_results(wanted: Annotated[PagedFilter, Query()], caller: Reader, backend: Served) -> ResultsPage:
    """The current results. One shows here a moment after it is published.

    While the index is incomplete, a first page says so, and a later one gets 503.
    """
    find = backend.index.find_all if wanted.cursor else backend.index.find
    found = find(with_labels_meant(wanted, backend), wanted.limit, wanted.cursor)
    results = list(_stored(backend, found.keys))
    return ResultsPage(
        results=_as_seen_by(caller, results),
        revisions=[str(Revision.of_result(result)) for result in results],
        total=found.total,
        next=found.next,
        is_complete=found.is_complete,
    )


@router.get("/history")
def show_history(document: DocumentId, caller: Reader, backend: Served) -> DocumentRecord:
    """A document's current results and its past, straight from the store."""
    history, models = backend.services.history, backend.services.router.names_of()
    entries = history.of(document, models)
    if not entries:
        raise HTTPException(404, "That document has no result yet.")
    slots = {NO_MODEL, *(entry.model.name for entry in entries if entry.model)}
    if not caller.sees_reasons:
        entries = [entry.model_copy(update={"reason": None}) for entry in entries]
    return DocumentRecord(results=_as_seen_by(caller, history.current(document, slots)), history=entries)


@router.post(
    "/export",
    response_class=Response,
    responses={200: {"content": {kind: {} for kind in SHEET_TYPES.values()}}},
)
async def export_results(
    asked: ExportRequest, request: Request, backend: Served, lanes: ServedLanes
) -> Response:
    """The spreadsheet of `lexstream review export`, which can be edited and imported.

    That of a filter gets 503 while the index is incomplete.
    """
    keys = await run_in_threadpool(_exported_keys, asked, backend)
    name = f"lexstream-review.{asked.format}"
    sheet = await lanes.run("exports", request, partial(_sheet, name, keys))
    download = {"content-disposition": f'attachment; filename="{name}"'}
    return Response(sheet, headers=download, media_type=SHEET_TYPES[asked.format])


def _exported_keys(asked: ExportRequest, backend: Backend) -> list[str]:
    if asked.results is None:
        keys, count, *_ = backend.index.find_all(with_labels_meant(asked.filter, backend), MOST_EXPORTED)
    else:
        keys, count = [result_key(each.document, each.model) for each in asked.results], len(asked.results)
    if count > MOST_EXPORTED:
        raise HTTPException(
            413,
            f"{count:,} results are past the limit of {MOST_EXPORTED:,}. Use `lexstream review export`.",
        )
    return keys


def _sheet(name: str, keys: list[str], backend: Backend) -> bytes:
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder, name)
        write_review_sheet(_stored(backend, keys), file)
        return file.read_bytes()


def with_labels_meant(wanted: Wanted, backend: Backend) -> Wanted:
    """Among the routed models, and any other that is named."""
    if not wanted.label:
        return wanted
    named = {(wanted.model or "").partition("@")[0], *(split_label(label)[0] for label in wanted.label)}
    named.update(backend.services.router.names_of())
    opened, problems = backend.each_model(
        lambda name: (name, backend.hierarchy(backend.classifier(name))),
        [name for name in backend.model_names() if name in named],
    )
    return wanted.model_copy(update={"label": labels_meant(wanted, dict(opened), problems)})


def _as_seen_by(caller: Caller, results: list[Result]) -> list[Result]:
    return results if caller.sees_reasons else [result.without_reasons() for result in results]


def _stored(backend: Backend, keys: Iterable[str]) -> Iterator[Result]:
    return (result for _, result in backend.services.archive.records.each(keys))
