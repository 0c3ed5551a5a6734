"""Completing a paged document with the pages that only OCR can read."""

from collections import Counter
from collections.abc import Collection, Iterable

from lexstream.pipelines.errors import NeedsOcrError, RejectedError
from lexstream.pipelines.reading.garbage import is_garbled
from lexstream.pipelines.reading.source import Draft, Source
from lexstream.schemas.documents import Notice

CAPTION_LETTERS = 200  # a scanned page may carry a typed header, a barcode or a stamp


def joined_pages(texts: Iterable[str]) -> str:
    return "".join(f"{text}\f" for text in texts)


def is_caption(text: str) -> bool:
    return sum(map(str.isalpha, text)) < CAPTION_LETTERS


def with_ocr(
    source: Source, kind: str, texts: list[str], unreadable: list[int], stamped: Collection[int] = ()
) -> Draft:
    """`texts` has each page's own text. On a `stamped` page it lies over a scan, which OCR sees alone."""
    if source.ocr is None:
        raise NeedsOcrError(f"{len(unreadable)} of the {kind}'s {len(texts)} pages need OCR.")
    chosen = unreadable[: source.limits.ocr_pages - source.tally.ocr_pages]
    source.tally.ocr_pages += len(chosen)
    attempts = zip(chosen, source.ocr(source.data, chosen), strict=True)
    recognised = {
        number: text.replace("\f", "") for number, text in attempts if text.strip() and not is_garbled(text)
    }
    typed = _typed_over_scans(texts, stamped)
    on_stationery = {
        number for number in chosen if number in typed and is_caption(recognised.get(number, ""))
    }
    filled = {number for number, text in enumerate(texts) if text}.union(unreadable)
    failed = set(chosen) - recognised.keys() - on_stationery
    read = len(filled) - (len(unreadable) - len(chosen)) - len(failed)
    if not read:
        raise RejectedError("garbled", f"The {kind} has no readable text, and OCR found none either.")
    pages = list(texts)
    for number, text in recognised.items():
        both = [text, typed.get(number, "")]
        pages[number] = "\n".join(filter(None, reversed(both) if number in on_stationery else both))
    return Draft(
        joined_pages(pages),
        coverage=read / len(filled),
        warnings=_warnings(len(texts), len(recognised), len(failed), len(unreadable) - len(chosen)),
    )


def _typed_over_scans(texts: list[str], stamped: Collection[int]) -> dict[int, str]:
    """What may be more than a stamp, such as a filled-in form: it is long, and not on other pages too."""
    wordings = {number: "".join(filter(str.isalpha, texts[number])) for number in stamped}
    counts = Counter(wordings.values())
    return {
        number: texts[number]
        for number, wording in wordings.items()
        if counts[wording] == 1 and not is_caption(wording)
    }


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
