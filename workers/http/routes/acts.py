"""An act's timeline, and what has changed in a stored document."""

from functools import partial

from fastapi import APIRouter, HTTPException, Request

from lexstream.pipelines.acts.citations import act_id
from lexstream.pipelines.acts.comparison import compare
from lexstream.pipelines.acts.redline import redline_of
from lexstream.schemas.redlines import Diff
from lexstream.workers.archive.timeline import Timeline
from lexstream.workers.archive.versions import NO_EARLIER_TEXT
from lexstream.workers.http.backend import Backend, Served, ServedLanes
from lexstream.workers.search.index import DocumentId, ShortText

router = APIRouter(tags=["Results"])


@router.get("/timeline")
def show_timeline(act: ShortText, backend: Served) -> Timeline:
    """An act's versions, their copies and the acts that changed it. `act` is an id or a citation."""
    services = backend.services
    timeline = services.timelines.of(act_id(act), services.router.names([]))
    if timeline.is_empty:
        raise HTTPException(404, f"Nothing is known of {timeline.citation}.")
    return timeline


@router.get("/redline")
async def show_redline(document: DocumentId, request: Request, lanes: ServedLanes) -> Diff:
    """The `change` of a document's current result, with its words. 404 if it has none."""
    found = await lanes.run("files", request, partial(_redline, document))
    if found is None:
        raise HTTPException(404, "That document has no result with a change.")
    return found


def _redline(document_id: str, backend: Backend) -> Diff | None:
    services = backend.services
    results = services.history.current(document_id, services.router.names([]))
    result = max(results, key=lambda each: (each.change is not None, each.sequence), default=None)
    if result is None or result.change is None:
        return None
    diff = Diff(**vars(result.change))
    old, new = services.versions.earlier_text(result.document), services.versions.text(result.document)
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
