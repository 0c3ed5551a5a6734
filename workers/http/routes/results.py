"""The current results, and all that is known of one document. The index only finds their keys."""

import tempfile
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Annotated, Literal

from fastapi import APIRouter, HTTPException, Query, Response
from pydantic import BaseModel, Field

from schemas.history import HistoryEntry
from schemas.recipe import ModelName
from schemas.results import Result
from workers.http.backend import Backend, Served
from workers.results.archive import NO_MODEL, result_key
from workers.review.revisions import Revision
from workers.review.sheet import write_review_sheet
from workers.search.query import DocumentId, PagedFilter, ResultFilter

router = APIRouter(tags=["Results"])

MOST_EXPORTED = 10_000
SHEET_TYPES = {"xlsx": "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet", "csv": "text/csv"}


class ResultsPage(BaseModel):
    results: list[Result]
    revisions: list[str] = Field(description="Of each result, to send as `seen` with a decision")
    total: int = Field(description="On all pages")
    next: str | None = Field(description="The `cursor` of the next page")
    is_complete: bool = Field(description="False while the index is first being built")


class DocumentRecord(BaseModel):
    results: list[Result] = Field(description="The current ones, one for each model")
    history: list[HistoryEntry] = Field(description="Every result and decision, oldest first")


class NamedResult(BaseModel):
    document: DocumentId
    model: ModelName | None


class ExportRequest(BaseModel, extra="forbid"):
    format: Literal["xlsx", "csv"] = "xlsx"
    results: list[NamedResult] | None = Field(None, description="By default, all that meet `filter`")
    filter: ResultFilter = ResultFilter()


@router.get("/results")
def list_results(wanted: Annotated[PagedFilter, Query()], backend: Served) -> ResultsPage:
    """The current results. One shows here a moment after it is published."""
    found = backend.index.find(wanted, wanted.limit, wanted.cursor)
    results = list(_stored(backend, found.keys))
    return ResultsPage(
        results=results,
        revisions=[str(Revision.of_result(result)) for result in results],
        total=found.total,
        next=found.next,
        is_complete=backend.index.is_complete(),
    )


@router.get("/history")
def show_history(document: DocumentId, backend: Served) -> DocumentRecord:
    """A document's current results and its past, straight from the store."""
    history, models = backend.services.history, backend.services.router.names([])
    entries = history.of(document, models)
    if not entries:
        raise HTTPException(404, "That document has no result yet.")
    slots = {NO_MODEL, *(entry.model.name for entry in entries if entry.model)}
    return DocumentRecord(results=history.current(document, slots), history=entries)


@router.post(
    "/export",
    response_class=Response,
    responses={200: {"content": {kind: {} for kind in SHEET_TYPES.values()}}},
)
def export_results(asked: ExportRequest, backend: Served) -> Response:
    """The spreadsheet of `lexstream review export`, which can be edited and imported."""
    if asked.results is None:
        keys, count, _ = backend.index.find(asked.filter, MOST_EXPORTED)
    else:
        keys, count = [result_key(each.document, each.model) for each in asked.results], len(asked.results)
    if count > MOST_EXPORTED:
        raise HTTPException(
            413,
            f"{count:,} results are past the limit of {MOST_EXPORTED:,}. Use `lexstream review export`.",
        )
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder, f"lexstream-review.{asked.format}")
        write_review_sheet(_stored(backend, keys), file)
        download = {"content-disposition": f'attachment; filename="{file.name}"'}
        return Response(file.read_bytes(), headers=download, media_type=SHEET_TYPES[asked.format])


def _stored(backend: Backend, keys: Iterable[str]) -> Iterator[Result]:
    return (result for _, result in backend.services.archive.records.each(keys))
