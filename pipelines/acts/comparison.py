"""Which articles and annexes differ between two versions of an act."""

from collections import Counter
from typing import NamedTuple

from lexstream.pipelines.acts.passages import Passage, Span, changed_passages
from lexstream.pipelines.acts.repeals import repeal_in
from lexstream.pipelines.acts.wording import without_layout, wording_of
from lexstream.schemas.documents import Document, Piece
from lexstream.schemas.results import ChangedSegment


class Difference(NamedTuple):
    """An article or an annex that differs, and where."""

    segment: ChangedSegment  # without labels
    old: Span | None  # all of it, where that version has it
    new: Span | None
    passages: list[Passage]


class TextComparison(NamedTuple):
    """How a version differs from an earlier one."""

    differences: list[Difference]  # in the order of the act
    by: list[str]
    repealed: bool = False


def compare(old: Document, new: Document) -> TextComparison:
    repeal = repeal_in(new)
    if repeal:
        return TextComparison([], repeal.by, repealed=True)
    before, after = without_layout(old.text), without_layout(new.text)
    olds, news = _numbered(old), _numbered(new)
    differences = []
    for key, piece in (olds | news).items():
        was = (olds[key].start, olds[key].end) if key in olds else None
        now = (news[key].start, news[key].end) if key in news else None
        if was and now and wording_of(before[slice(*was)]) == wording_of(after[slice(*now)]):
            continue
        segment = ChangedSegment(
            kind=piece.kind,
            number=piece.number,
            heading=piece.heading,
            change="amended" if was and now else "deleted" if was else "added",
        )
        passages = changed_passages(before, was or (0, 0), after, now or (0, 0))
        differences.append(Difference(segment, was, now, passages))
    return TextComparison(differences, [act for act in new.amended_by if act not in old.amended_by])


def _numbered(document: Document) -> dict[object, Piece]:
    seen: Counter[object] = Counter()
    pieces: dict[object, Piece] = {}
    for piece in document.outline.pieces:
        name = piece.kind, wording_of(without_layout(piece.number or ""))
        seen[name] += 1
        if piece.kind != "preamble":
            pieces[name, seen[name]] = piece
    return pieces
