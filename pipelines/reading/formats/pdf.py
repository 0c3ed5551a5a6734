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
    pages = pdfium.read_pages(source.data, source.limits)
    texts = [repair_legacy_font(page.text) for page in pages]
    if unreadable := _unreadable(pages, texts):
        return _with_ocr(source, texts, unreadable)
    return Draft(_joined(texts))


def _unreadable(pages: list[pdfium.Page], texts: list[str]) -> list[int]:
    all_garbled = lacks_common_words("\n".join(texts))
    return [
        number
        for number, (page, text) in enumerate(zip(pages, texts, strict=True))
        if (page.is_pictured and sum(map(str.isalpha, text)) < CAPTION_LETTERS)
        or (text.strip() and (all_garbled or is_garbled(text)))
    ]


def _with_ocr(source: Source, texts: list[str], unreadable: list[int]) -> Draft:
    if source.ocr is None:
        raise NeedsOcrError(f"{len(unreadable)} of the PDF's {len(texts)} pages need OCR.")
    chosen = unreadable[: source.limits.ocr_pages]
    recognised = dict(zip(chosen, source.ocr(source.data, chosen), strict=True))
    failed = {number for number, text in recognised.items() if not text.strip() or is_garbled(text)}
    for number in unreadable:
        texts[number] = "" if number in failed else recognised.get(number, "").replace("\f", "")
    read = sum(1 for text in texts if text.strip())
    if not read:
        raise RejectedError("garbled", "The PDF has no readable text, and OCR found none either.")
    skipped = len(unreadable) - len(chosen)
    warnings = _warnings(len(texts), len(chosen) - len(failed), len(failed), skipped)
    return Draft(_joined(texts), coverage=read / (read + len(failed) + skipped), warnings=warnings)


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
