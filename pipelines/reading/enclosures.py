"""Joining the texts of one e-mail. Each is read by itself, so none runs on into another's last article."""

from collections.abc import Callable

from pipelines.errors import RejectedError
from pipelines.reading.source import Draft
from pipelines.reading.structure import MOST_PIECES, MOST_RECITALS
from schemas.documents import Act, Document, Notice

SEPARATOR = "\n\n"


def with_enclosures(main: Document, enclosures: list[Draft], finish: Callable[[Draft], Document]) -> Document:
    """Where several of the texts have articles, each of those is one of the document's acts."""
    acts = _acts_of(main, 0)
    # Only acts are classified, and the longest text must not be left out for want of articles.
    unstructured = [] if acts else [_whole(main)]
    for draft in enclosures:
        try:
            enclosure = finish(draft)
        except RejectedError as error:
            if error.notice.code != "empty":
                message = f"A part of the e-mail was not read. {error}"
                main.warnings.append(Notice(code="attachment_not_read", message=message))
        else:
            acts += _acts_of(enclosure, len(main.text) + len(SEPARATOR))
            _append(main, enclosure)
    main.acts = unstructured + acts if len(acts) > 1 else []
    return main


def _whole(document: Document) -> Act:
    return Act(title=document.title or "", start=0, end=len(document.text))


def _acts_of(document: Document, start: int) -> list[Act]:
    has_articles = any(piece.kind == "article" for piece in document.outline.pieces)
    whole = [_whole(document)] if has_articles else []
    return [
        Act(title=act.title, start=start + act.start, end=start + act.end) for act in document.acts or whole
    ]


def _append(main: Document, enclosure: Document) -> None:
    start, outline, added = len(main.text) + len(SEPARATOR), main.outline, enclosure.outline
    main.text += SEPARATOR + enclosure.text
    for piece in added.pieces:
        piece.start, piece.end = start + piece.start, start + piece.end
    outline.pieces += added.pieces
    outline.recitals += [(start + offset, number) for offset, number in added.recitals]
    outline.pages += [start + offset for offset in added.pages]
    outline.left_out += added.left_out + max(0, len(outline.pieces) - MOST_PIECES)
    del outline.pieces[MOST_PIECES:], outline.recitals[MOST_RECITALS:]
