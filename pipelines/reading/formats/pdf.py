"""PDF: each page's own text where that is readable, else OCR."""

from dataclasses import replace

from lexstream.pipelines.reading import decoding
from lexstream.pipelines.reading.garbage import is_garbled, lacks_common_words, repair_legacy_font
from lexstream.pipelines.reading.rejections import corrupt
from lexstream.pipelines.reading.scans import is_caption, joined_pages, with_ocr
from lexstream.pipelines.reading.source import Draft, Source

TAIL_BYTES = 4096


def read_pdf(source: Source) -> Draft:
    if b"%%EOF" not in source.data.rstrip(b"\0")[-TAIL_BYTES:]:
        raise corrupt("PDF", "its end is missing")  # pdfium would read what is there, in silence
    source = replace(source, data=source.data[source.data.index(b"%PDF-") :])
    pages = decoding.read_pages(source.data, source.limits)
    texts, unreadable = _own_texts(pages)
    if not unreadable:
        return Draft(joined_pages(texts))
    return with_ocr(source, "PDF", texts, unreadable, [n for n in unreadable if pages[n].is_stamped])


def _own_texts(pages: list[decoding.Page]) -> tuple[list[str], list[int]]:
    """Each page's text unless it is garbage, and the numbers of the pages that need OCR."""
    texts = [repair_legacy_font(page.text.strip()) for page in pages]
    all_garbled = lacks_common_words("\n".join(texts))
    unreadable = []
    for number, (page, text) in enumerate(zip(pages, texts, strict=True)):
        if text and (all_garbled or is_garbled(text)):
            texts[number] = ""
            unreadable.append(number)
        elif page.is_stamped or (page.is_pictured and is_caption("".join(set(text.splitlines())))):
            unreadable.append(number)
    return texts, unreadable
