"""From a file's bytes to a document."""

import re

from lexstream.pipelines.errors import RejectedError
from lexstream.pipelines.reading import formats, gazette
from lexstream.pipelines.reading.cleaning import clean
from lexstream.pipelines.reading.enclosures import with_enclosures
from lexstream.pipelines.reading.garbage import is_garbled
from lexstream.pipelines.reading.greek_law import opens_in_greek
from lexstream.pipelines.reading.jurisdiction import jurisdiction_of
from lexstream.pipelines.reading.ocr import Ocr
from lexstream.pipelines.reading.rejections import check_limit
from lexstream.pipelines.reading.source import Draft, Source
from lexstream.pipelines.reading.structure import outline_of
from lexstream.pipelines.reading.titles import body_start, with_title_first
from lexstream.pipelines.text.language import plausible_languages
from lexstream.schemas.codes import GREECE
from lexstream.schemas.documents import Document
from lexstream.schemas.limits import Limits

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
    return with_enclosures(document, draft.enclosures, _document) if draft.enclosures else document


def _document(draft: Draft, language: str | None = None) -> Document:
    printed = draft.text
    draft = clean(draft)
    _check_readable(draft.text)
    title, text = with_title_first(draft)
    stated = language or draft.language
    language, *other_languages = [stated] if stated else plausible_languages(text)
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
        jurisdiction=jurisdiction,
        metadata=draft.metadata,
        acts=gazette.acts_of(text) if draft.jurisdiction == GREECE else [],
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
