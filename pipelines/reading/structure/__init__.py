"""Finding an act's structure in its cleaned text, which is the same work for every format."""

from collections.abc import Sequence

from lexstream.pipelines.reading.structure.page_starts import page_starts
from lexstream.pipelines.reading.structure.pieces import pieces_of
from lexstream.pipelines.reading.structure.recitals import recitals_of
from lexstream.schemas.documents import Document, Outline

MOST_PIECES = 3_000
MOST_RECITALS = 3_000


def outline_of(document: Document, printed: str, article_openings: Sequence[str] = ()) -> Outline:
    """`printed` is the text before cleaning, with its form feeds."""
    text = document.text
    outline = Outline(pages=page_starts(printed, text))
    acts = [(act.start, act.end, act.title) for act in document.acts] or [
        (0, len(text), document.title or "")
    ]
    marked_starts = [] if document.acts else _starts_of(article_openings, text)
    by_ocr = any(warning.code == "ocr" for warning in document.warnings)
    for start, end, title in acts:
        title_end = len(title) if text.startswith(title, start) else 0
        for piece in pieces_of(text[start:end], document.language, title_end, marked_starts, by_ocr):
            piece.start, piece.end = start + piece.start, start + piece.end
            outline.pieces.append(piece)
            if piece.kind == "preamble":
                outline.recitals += recitals_of(text, max(0, piece.start - 1), piece.end)
    outline.left_out = max(0, len(outline.pieces) - MOST_PIECES)
    del outline.pieces[MOST_PIECES:], outline.recitals[MOST_RECITALS:]
    return outline


def _starts_of(openings: Sequence[str], text: str) -> list[int]:
    """None at all if cleaning changed one past recognition. The wording then has to tell."""
    starts = [0]
    lined = f"\n{text}"
    for opening in openings:
        starts.append(lined.find(f"\n{opening}", starts[-1]) + 1)
        if not starts[-1]:
            return []
    return [start - 1 for start in starts[1:]]
