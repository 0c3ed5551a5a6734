"""Labels for the pieces of an act, within bounds that keep a result small enough to send."""

from collections.abc import Callable, Iterator, Sequence

from lexstream.pipelines.classification.verdict import Choice, Verdict, evidence
from lexstream.pipelines.models.base import Features, Prediction
from lexstream.schemas.documents import Document, Notice, Piece
from lexstream.schemas.results import Label, Segment

SEGMENT = "segment"  # a flag that travels among the family's own arrays
MOST_LABELLED = 1_000
LABELS_EACH = 3
READ_CHARACTERS = 5_000  # of each piece


def texts_of(document: Document) -> Iterator[str]:
    for piece in _labelled(document):
        yield document.text[piece.start : min(piece.end, piece.start + READ_CHARACTERS)]


def verdict_on(
    text: Features, prediction: Prediction, nodes: list[tuple[int, float]], threshold: float
) -> Verdict:
    """Unlike a document, a piece has no ranking, and no label where the model is not confident of one."""
    choices = [
        Choice(node=node, score=score, evidence=evidence(prediction.support(node), text.passages)[:1])
        for node, score in nodes[:LABELS_EACH]
        if score >= threshold
    ]
    return Verdict(
        choices=choices, ranking=[], coverage=text.coverage, needs_review=False, families=prediction.families
    )


def segments_of(
    document: Document,
    verdicts: Sequence[Verdict],
    label: Callable[[int, Choice], Label],
    off_topic: Sequence[tuple[int, int]],
) -> list[Segment]:
    """A piece within one of the spans that are `off_topic` has no label, whatever its own verdict."""
    choices = {
        piece.start: verdict.choices
        for piece, verdict in zip(_labelled(document), verdicts, strict=True)
        if not any(start <= piece.start < end for start, end in off_topic)
    }
    return [
        Segment(
            **piece.model_dump(exclude={"boilerplate"}),
            labels=[label(piece.start, choice) for choice in choices.get(piece.start, [])],
        )
        for piece in document.outline.pieces
    ]


def warnings_of(document: Document) -> Iterator[Notice]:
    outline = document.outline
    unlabelled = sum(not piece.boilerplate for piece in outline.pieces) - MOST_LABELLED
    if unlabelled > 0 or outline.left_out:
        yield Notice(
            code="segments_cut",
            message=f"Of {len(outline.pieces) + outline.left_out:,} segments, the first "
            f"{len(outline.pieces):,} are listed, and at most {MOST_LABELLED:,} are labelled.",
        )


def _labelled(document: Document) -> list[Piece]:
    return [piece for piece in document.outline.pieces if not piece.boilerplate][:MOST_LABELLED]
