"""An act's timeline, and what has changed in a stored document."""

from functools import partial
from typing import Annotated

from fastapi import APIRouter, HTTPException, Query, Request

from lexstream.pipelines.acts.citations import act_id
from lexstream.pipelines.acts.comparison import compare
from lexstream.pipelines.acts.redline import redline_of
from lexstream.schemas.redlines import Diff
from lexstream.workers.archive.timeline import Timeline
from lexstream.workers.archive.versions import NO_EARLIER_TEXT, record_digest
from lexstream.workers.http.backend import Backend, Served, ServedLanes
from lexstream.workers.search.index import DocumentId, ShortText

router = APIRouter(tags=["Results"])


@router.get("/timeline")
def show_timeline(act: ShortText, backend: Served) -> Timeline:
    """An act's versions, their copies and the acts that changed it. `act` is an id or a citation."""
    services = backend.services
    timeline = services.timelines.of(act_id(act), services.router.names_of())
    if timeline.is_empty:
        raise HTTPException(404, f"Nothing is known of {timeline.citation}.")
    return timeline


@router.get("/redline")
async def show_redline(
    document: DocumentId,
    request: Request,
    lanes: ServedLanes,
    sha256: Annotated[ShortText | None, Query(description="Of a copy in the timeline")] = None,
) -> Diff:
    """The `change` of a document's current result, or of a file that it had, with its words. 404 if none."""
    found = await lanes.run("files", request, partial(_redline, document, sha256))
    if found is None:
        raise HTTPException(404, "That document has no result with a change.")
    return found


def _redline(document_id: str, sha256: str | None, backend: Backend) -> Diff | None:
    services = backend.services
    results = services.history.current(document_id, services.router.names_of())
    result = max(results, key=lambda each: (each.change is not None, each.sequence), default=None)
    if result is None:
        return None
    info, change = result.document, result.change
    if sha256 not in (None, info.sha256) or result.type == "withdrawn":
        info = info.model_copy(update={"sha256": sha256})
        file = sha256 and services.versions.open(record_digest(info.act, info.id)).latest(info.id, sha256)
        change = file.change if file else None
    if change is None:
        return None
    diff = Diff(**vars(change))
    old, new = services.versions.earlier_text(info), services.versions.text(info)
    if old and new:
        labels = {(each.kind, each.number): each.labels for each in diff.segments}
        differences = compare(old, new).differences
        diff.redline = [redline_of(each, old.text, new.text) for each in differences]
        diff.segments = [each.segment for each in differences]
        for segment in diff.segments:
            segment.labels = labels.get((segment.kind, segment.number), [])
    elif not diff.repealed:
        diff.warnings = [NO_EARLIER_TEXT]
    return diff
