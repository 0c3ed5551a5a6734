"""PDFs and pictures (PNG, JPEG, TIFF): each page's own text where that is readable, else OCR."""

from collections import Counter
from collections.abc import Collection, Iterable
from dataclasses import replace

from lexstream.pipelines.errors import NeedsOcrError, RejectedError
from lexstream.pipelines.reading import decoding
from lexstream.pipelines.reading.garbage import is_garbled, lacks_common_words, repair_legacy_font
from lexstream.pipelines.reading.rejections import corrupt
from lexstream.pipelines.reading.source import Draft, Source
from lexstream.schemas.documents import Notice

TAIL_BYTES = 4096


def read_pdf(source: Source) -> Draft:
    if b"%%EOF" not in source.data.rstrip(b"\0")[-TAIL_BYTES:]:
        raise corrupt("PDF", "its end is missing")  # pdfium would read what is there, in silence
    source = replace(source, data=source.data[source.data.index(b"%PDF-") :])
    pages = decoding.read_pages(source.data, source.limits)
    texts, unreadable = _own_texts(pages)
    if not unreadable:
        return Draft(_joined_pages(texts), headings=dict(pages[0].headings), name=pages[0].name)
    return _with_ocr(source, "PDF", texts, unreadable, [n for n in unreadable if pages[n].is_stamped])


def _own_texts(pages: list[decoding.Page]) -> tuple[list[str], list[int]]:
    """Each page's text unless it is garbage, and the numbers of the pages that need OCR."""
    texts = [repair_legacy_font(page.text.strip()) for page in pages]
    all_garbled = lacks_common_words("\n".join(texts))
    unreadable = []
    for number, (page, text) in enumerate(zip(pages, texts, strict=True)):
        if text and (all_garbled or is_garbled(text)):
            texts[number] = ""
            unreadable.append(number)
        elif page.is_stamped or (page.is_pictured and _is_caption("".join(set(text.splitlines())))):
            unreadable.append(number)
    return texts, unreadable


def read_image(source: Source) -> Draft:
    count = len(decoding.read_pages(source.data, source.limits))
    return _with_ocr(source, "picture", [""] * count, list(range(count)))


CAPTION_LETTERS = 200  # a scanned page may carry a typed header, a barcode or a stamp


def _joined_pages(texts: Iterable[str]) -> str:
    return "".join(f"{text}\f" for text in texts)


def _is_caption(text: str) -> bool:
    return sum(map(str.isalpha, text)) < CAPTION_LETTERS


def _with_ocr(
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
        number for number in chosen if number in typed and _is_caption(recognised.get(number, ""))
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
        _joined_pages(pages),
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
        if counts[wording] == 1 and not _is_caption(wording)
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
