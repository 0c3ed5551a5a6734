"""PDF: each page's own text where that is readable, else OCR."""

from pipelines.errors import NeedsOcrError, RejectedError
from pipelines.reading import pdfium
from pipelines.reading.garbage import is_garbled, lacks_common_words, repair_legacy_font
from pipelines.reading.rejections import corrupt
from pipelines.reading.source import Draft, Source
from schemas.documents import Notice

TAIL_BYTES = 4096
CAPTION_LETTERS = 200  # a scanned page may carry a typed header, a barcode or a stamp


def read(source: Source) -> Draft:
    if b"%%EOF" not in source.data.rstrip(b"\0")[-TAIL_BYTES:]:
        raise corrupt("PDF", "its end is missing")  # pdfium would read what is there, in silence
    texts, unreadable = _own_texts(pdfium.read_pages(source.data, source.limits))
    return _with_ocr(source, texts, unreadable) if unreadable else Draft(_joined(texts))


def _own_texts(pages: list[pdfium.Page]) -> tuple[list[str], list[int]]:
    """Each page's text unless it is garbage, and the numbers of the pages that need OCR."""
    texts = [repair_legacy_font(page.text.strip()) for page in pages]
    all_garbled = lacks_common_words("\n".join(texts))
    unreadable = []
    for number, (page, text) in enumerate(zip(pages, texts, strict=True)):
        if text and (all_garbled or is_garbled(text)):
            texts[number] = ""
            unreadable.append(number)
        elif page.is_pictured and sum(map(str.isalpha, text)) < CAPTION_LETTERS:
            unreadable.append(number)
    return texts, unreadable


def _with_ocr(source: Source, texts: list[str], unreadable: list[int]) -> Draft:
    if source.ocr is None:
        raise NeedsOcrError(f"{len(unreadable)} of the PDF's {len(texts)} pages need OCR.")
    chosen = unreadable[: source.limits.ocr_pages]
    attempts = zip(chosen, source.ocr(source.data, chosen), strict=True)
    recognised = {
        number: text.replace("\f", "") for number, text in attempts if text.strip() and not is_garbled(text)
    }
    filled = {number for number, text in enumerate(texts) if text}.union(unreadable)
    read = len(filled) - len(unreadable) + len(recognised)
    if not read:
        raise RejectedError("garbled", "The PDF has no readable text, and OCR found none either.")
    return Draft(
        _joined([recognised.get(number, text) for number, text in enumerate(texts)]),
        coverage=read / len(filled),
        warnings=_warnings(
            len(texts), len(recognised), len(chosen) - len(recognised), len(unreadable) - len(chosen)
        ),
    )


def _warnings(total: int, recognised: int, failed: int, skipped: int) -> list[Notice]:
    outcomes = [
        ("ocr", recognised, "were read by OCR, which makes mistakes"),
        ("unreadable_pages", failed, "gave no readable text, even by OCR"),
        ("ocr_budget", skipped, "need OCR but are past the limit `ocr_pages`, and were not read"),
    ]
    return [
        Notice(code=code, message=f"{count} of {total} pages {what}.")
        for code, count, what in outcomes
        if count
    ]


def _joined(texts: list[str]) -> str:
    return "".join(f"{text}\f" for text in texts)
