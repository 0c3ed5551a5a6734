"""From a file's bytes to a document."""

import re

from lexstream.pipelines.errors import RejectedError
from lexstream.pipelines.reading import formats, gazette
from lexstream.pipelines.reading.cleaning import clean
from lexstream.pipelines.reading.garbage import is_garbled
from lexstream.pipelines.reading.jurisdiction import jurisdiction_of, opens_in_greek
from lexstream.pipelines.reading.ocr import Ocr
from lexstream.pipelines.reading.rejections import check_limit
from lexstream.pipelines.reading.source import Draft, Source
from lexstream.pipelines.reading.structure import MOST_PIECES, MOST_RECITALS, outline_of
from lexstream.pipelines.reading.titles import body_start, with_title_first
from lexstream.pipelines.text.language import languages_of_law
from lexstream.schemas.codes import GREECE
from lexstream.schemas.documents import Act, Document, Limits, Notice

DEFAULT_LIMITS = Limits()
_WORD = re.compile(r"[^\W\d_]{2}")


def read_document(
    data: bytes, limits: Limits = DEFAULT_LIMITS, *, ocr: Ocr | None = None, language: str | None = None
) -> Document:
    """Raises RejectedError, or NeedsOcrError if pages need OCR and `ocr` is None.

    `language` is for a caller who knows it, and overrides both detection and what the file says.
    """
    check_limit(limits, "object_bytes", len(data))
    draft = formats.read(Source(data, limits, ocr))
    check_limit(limits, "characters", len(draft.text) + len(draft.title or ""))
    check_limit(limits, "pages", draft.text.count("\f") if "\f" in draft.text else 0)
    document = _document(draft, language)
    return _with_enclosures(document, draft.enclosures) if draft.enclosures else document


def _document(draft: Draft, language: str | None = None) -> Document:
    printed = draft.text
    draft = clean(draft)
    _check_readable(draft.text)
    if draft.jurisdiction == GREECE:
        draft.title = draft.title or gazette.title_of(draft.text)
    title, text = with_title_first(draft)
    stated = language or draft.language
    language, *other_languages = [stated] if stated else languages_of_law(text)
    jurisdiction = draft.jurisdiction or jurisdiction_of(text, language)
    if jurisdiction == GREECE and not stated and opens_in_greek(text):
        language, other_languages = "el", []  # a ratification may be mostly its treaty, in English or French
    document = Document(
        text=text,
        body_start=body_start(draft.text, text),
        language=language,
        other_languages=other_languages,
        title=title,
        celex=draft.celex,
        published=draft.published,
        consolidated=draft.consolidated,
        jurisdiction=jurisdiction,
        metadata=draft.metadata,
        amended_by=draft.amended_by,
        acts=gazette.acts_of(text) if draft.jurisdiction == GREECE else [],
        format=draft.format,
        coverage=draft.coverage,
        warnings=draft.warnings,
    )
    document.outline = outline_of(document, printed, draft.article_openings)
    return document


def _check_readable(text: str) -> None:
    if is_garbled(text):
        causes = "a wrong encoding or font, or the file was cut short"
        raise RejectedError(
            "garbled", f"The text is not readable language. It has {causes}. Save it again from its source."
        )
    if not _WORD.search(text):
        raise RejectedError("empty", "The file is empty, or holds no words.")


SEPARATOR = "\n\n"
LONGEST_NOTE = 200  # characters


def _with_enclosures(main: Document, enclosures: list[Draft]) -> Document:
    """Joins an e-mail's texts. Each is read by itself, so none runs on into another's last article.

    Where several have articles, those are the document's acts. Only acts are classified, so any other text
    that is more than a covering note then counts as one too.
    """
    acts = _acts_of(main, 0)
    others = [] if acts else [_whole(main, 0)]
    for draft in enclosures:
        try:
            enclosure = _document(draft)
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
