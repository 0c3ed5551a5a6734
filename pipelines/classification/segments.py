"""Labels for the pieces of an act, within bounds that keep a result small enough to send."""

from collections.abc import Callable, Iterator, Sequence

from pipelines.classification.verdict import Choice, Verdict
from schemas.documents import Document, Notice, Piece
from schemas.results import Label, Segment

MOST_LABELLED = 1_000
LABELS_EACH = 3
READ_CHARACTERS = 10_000  # of each piece


def labelled_pieces(document: Document) -> list[Piece]:
    return [piece for piece in document.outline.pieces if not piece.boilerplate][:MOST_LABELLED]


def texts_to_label(document: Document) -> list[tuple[int, int]]:
    return [
        (piece.start, min(piece.end, piece.start + READ_CHARACTERS)) for piece in labelled_pieces(document)
    ]


def segments_of(
    document: Document, verdicts: Sequence[Verdict], threshold: float, label: Callable[[int, Choice], Label]
) -> list[Segment]:
    """Unlike a document, a piece gets no label where the model is not confident of one."""
    by_start = {piece.start: v.choices for piece, v in zip(labelled_pieces(document), verdicts, strict=True)}
    return [
        Segment(
            **piece.model_dump(exclude={"boilerplate"}),
            labels=[
                label(piece.start, choice.model_copy(update={"evidence": choice.evidence[:1]}))
                for choice in by_start.get(piece.start, [])[:LABELS_EACH]
                if choice.score >= threshold
            ],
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
