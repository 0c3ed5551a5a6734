"""Labels for the pieces of an act, within bounds that keep a result small enough to send."""

from collections.abc import Callable, Iterator, Sequence

import numpy as np

from pipelines.classification import decision
from pipelines.classification.verdict import Choice, Verdict
from pipelines.models.base import Features, Prediction, Preparer
from schemas.documents import Document, Notice, Piece
from schemas.results import Label, Segment

SEGMENT = "segment"  # a flag that travels among the family's own arrays
MOST_LABELLED = 1_000
LABELS_EACH = 3
READ_CHARACTERS = 5_000  # of each piece


def features_of(document: Document, preparer: Preparer) -> Iterator[Features]:
    for piece in _labelled(document):
        text = document.text[piece.start : min(piece.end, piece.start + READ_CHARACTERS)]
        features = preparer.prepare(text, document.language)
        features.arrays[SEGMENT] = np.ones(1, np.uint8)
        yield features


def verdict_on(
    text: Features, prediction: Prediction, nodes: list[tuple[int, float]], threshold: float
) -> Verdict:
    """Unlike a document, a piece has no ranking, and no label where the model is not confident of one."""
    choices = [
        Choice(
            node=node, score=score, evidence=decision.evidence(prediction.support(node), text.passages)[:1]
        )
        for node, score in nodes[:LABELS_EACH]
        if score >= threshold
    ]
    return Verdict(
        choices=choices, ranking=[], coverage=text.coverage, needs_review=False, families=prediction.families
    )


def segments_of(
    document: Document, verdicts: Sequence[Verdict], label: Callable[[int, Choice], Label]
) -> list[Segment]:
    choices = {piece.start: v.choices for piece, v in zip(_labelled(document), verdicts, strict=True)}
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
