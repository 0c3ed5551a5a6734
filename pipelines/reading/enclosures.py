"""Joining the texts of one e-mail. Each is read by itself, so none runs on into another's last article."""

from collections.abc import Callable

from lexstream.pipelines.errors import RejectedError
from lexstream.pipelines.reading.source import Draft
from lexstream.pipelines.reading.structure import MOST_PIECES, MOST_RECITALS
from lexstream.schemas.documents import Act, Document, Notice

SEPARATOR = "\n\n"
LONGEST_NOTE = 200  # characters


def with_enclosures(main: Document, enclosures: list[Draft], finish: Callable[[Draft], Document]) -> Document:
    """Where several of the texts have articles, those are the document's acts.

    Only acts are classified, so any other text that is more than a covering note then counts as one too.
    """
    acts = _acts_of(main, 0)
    others = [] if acts else [_whole(main, 0)]
    for draft in enclosures:
        try:
            enclosure = finish(draft)
        except RejectedError as error:
            if error.notice.code != "empty":
                message = f"A part of the e-mail was not read. {error}"
                main.warnings.append(Notice(code="attachment_not_read", message=message))
        else:
            start = len(main.text) + len(SEPARATOR)
            own = _acts_of(enclosure, start)
            acts += own
            if not own and len(enclosure.text) > LONGEST_NOTE:
                others.append(_whole(enclosure, start))
            _append(main, enclosure)
    main.acts = sorted(acts + others, key=lambda act: act.start) if len(acts) > 1 else []
    return main


def _whole(document: Document, start: int) -> Act:
    return Act(title=document.title or "", start=start, end=start + len(document.text))


def _acts_of(document: Document, start: int) -> list[Act]:
    has_articles = any(piece.kind == "article" for piece in document.outline.pieces)
    whole = [_whole(document, 0)] if has_articles else []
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
