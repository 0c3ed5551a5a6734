"""From the comparison of two versions to a result's `change`, with the labels of what changed."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from pydantic import BaseModel

from lexstream.pipelines.acts.comparison import TextComparison, compare
from lexstream.pipelines.classification.describing import Describer
from lexstream.pipelines.classification.locations import Locations
from lexstream.pipelines.classification.segments import MOST_LABELLED, READ_CHARACTERS
from lexstream.pipelines.classification.verdict import Verdict
from lexstream.schemas.documents import Document, Span
from lexstream.schemas.results import Change, DocumentInfo

CONTEXT_CHARACTERS = 200  # on each side of a passage, since a changed figure has no subject of its own


class Excerpt(NamedTuple):
    """The changed passages of one segment, as a model reads them."""

    text: str
    spans: list[Span]  # where its lines stand in the new text; none for a segment that was deleted


class PendingChange(BaseModel):
    """A change that waits for the labels of its segments."""

    change: Change
    excerpts: list[Excerpt] = []  # of its first segments

    def labelled(self, describer: Describer, document: Document, verdicts: Sequence[Verdict]) -> Change:
        change, locations = self.change.model_copy(deep=True), Locations(document)
        for segment, excerpt, verdict in zip(change.segments, self.excerpts, verdicts, strict=False):
            for choice in verdict.choices:
                evidence = [span for passage in choice.evidence for span in _in_text(passage, excerpt)]
                placed = choice.model_copy(update={"evidence": evidence[:1]})
                segment.labels.append(describer.label(locations, 0, placed))
        return change


def change_between(
    old_info: DocumentInfo,
    old: Document | None,
    new_info: DocumentInfo,
    new: Document,
    comparison: TextComparison | None = None,
) -> PendingChange:
    """Without the `old` text, it claims no segments. Give the texts' `comparison` if it is at hand."""
    if comparison is None:
        comparison = compare(old, new) if old else compare(new, new)
    change = Change(
        previous_sha256=old_info.sha256,
        previous_version_date=old_info.version_date,
        version_date=new_info.version_date,
        by=comparison.by,
        repealed=comparison.repealed,
        segments=[difference.segment for difference in comparison.differences],
    )
    excerpts = []
    for difference in comparison.differences[:MOST_LABELLED]:
        if difference.new:
            spans = _with_context([passage.new for passage in difference.passages], difference.new, new.text)
            excerpts.append(Excerpt("\n".join(new.text[start:end] for start, end in spans), spans))
        elif old and difference.old:
            excerpts.append(Excerpt(old.text[slice(*difference.old)][:READ_CHARACTERS], []))
    return PendingChange(change=change, excerpts=excerpts)


def _with_context(passages: list[Span], segment: Span, text: str) -> list[Span]:
    """In whole words, joined where they meet, and no more than a model reads of a segment."""
    spans: list[Span] = []
    room = READ_CHARACTERS
    for start, end in passages:
        start = max(segment[0], text.find(" ", max(0, start - CONTEXT_CHARACTERS), start) + 1 or start)
        end = min(segment[1], max(end, text.rfind(" ", end, end + CONTEXT_CHARACTERS)))
        if spans and start <= spans[-1][1]:
            start, last_end = spans.pop()
            room += last_end - start
        spans.append((start, min(end, start + room)))
        room -= end - start
        if room <= 0:
            break
    return spans


def _in_text(passage: Span, excerpt: Excerpt) -> Iterator[Span]:
    """Where a passage of the excerpt stands in the new text."""
    offset = 0
    for start, end in excerpt.spans:
        first, last = max(start, start + passage[0] - offset), min(end, start + passage[1] - offset)
        if first < last:
            yield first, last
        offset += end - start + 1
