"""Puts a placement into a document's results: their arrival, their change, and a repealed act's labels."""

from pydantic import BaseModel

from lexstream.pipelines.classification.engine import Assignment, Reading
from lexstream.schemas.documents import Document
from lexstream.schemas.results import Arrival, Change, Classification, Result
from lexstream.workers.archive.versions import NO_EARLIER_TEXT
from lexstream.workers.stages.arrivals import Placement
from lexstream.workers.stages.planning import DocumentState


class News(BaseModel):
    """What one model's result is going to say of its document's past."""

    arrival: Arrival
    reported: Change | None = None  # by an earlier result of this text, and so not worked out anew
    lacks_earlier_text: bool = False

    def add_to(self, result: Result) -> None:
        result.arrival, result.change = self.arrival, self.reported or result.change
        warnings = [each for each in result.warnings if each.code != NO_EARLIER_TEXT.code]
        result.warnings = [*warnings, NO_EARLIER_TEXT] if self.lacks_earlier_text else warnings
        if result.is_repeal_notice:  # offsets would count in a text that the document does not have
            result.labels = [label.model_copy(update={"evidence": []}) for label in result.labels]
            result.parts, result.segments = [], result.segments and []


def news_of(state: DocumentState, slots: list[str]) -> dict[str, News]:
    placement = state.placement
    return {slot: _news(state, placement, slot) for slot in slots} if placement else {}


def _news(state: DocumentState, placement: Placement, slot: str) -> News:
    file, own = placement.file, state.live.get(slot)
    news = News(arrival=file.arrival.model_copy(), lacks_earlier_text=file.lacks_earlier_text)
    for old in [own] if own else state.live.values():
        if old.arrival and (old.arrival.at, old.arrival.sha256) == (file.arrival.at, file.arrival.sha256):
            # What an interrupted attempt wrote may never have been announced.
            is_in_doubt = state.item.interrupted and old.sequence > state.item.sequence
            news.arrival.repeated |= old.arrival.repeated or not is_in_doubt
    if own and news.arrival.repeated and placement.is_shown_in(own):
        news.reported = own.change
    return news


def with_change(
    state: DocumentState, reading: Reading, assignments: list[Assignment]
) -> tuple[Reading, list[Assignment]]:
    """No model reads a repeal notice. It gets the act's last text instead, or else its title."""
    info, content, placement = reading.info, reading.content, state.placement
    if placement is None:
        return reading, assignments
    if not (placement.file.is_notice and isinstance(content, Document)):
        return reading._replace(change=placement.change), assignments
    title_alone = content.model_copy(update={"text": content.title or "", "body_start": 0})
    info = info.model_copy(update={"published": placement.file.published})
    reading = reading._replace(info=info, content=placement.last_text or title_alone, change=placement.change)
    return reading, [_keeping_labels(each, placement) for each in assignments]


def _keeping_labels(assignment: Assignment, placement: Placement) -> Assignment:
    """The last text gives a model's labels again, but not those that an editor gave another copy."""
    last = placement.last_results.get(assignment.routed.info.name) if assignment.routed else None
    if assignment.known or last is None:
        return assignment
    if placement.last_text and not (last.review and last.document.id != placement.file.document):
        return assignment
    kept = last.model_dump(include={"labels", "ranking", "needs_review", "error_chance"})
    return assignment._replace(known=Classification(**kept, segments=[]))
