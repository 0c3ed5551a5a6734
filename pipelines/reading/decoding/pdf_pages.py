"""The text and the pictures of a PDF's pages."""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from itertools import islice

import pypdfium2
from pypdfium2 import raw

from lexstream.pipelines.errors import RejectedError
from lexstream.pipelines.reading.decoding import MAX_SIDE_PIXELS, Page
from lexstream.pipelines.reading.decoding.columns import text_in_reading_order
from lexstream.pipelines.reading.decoding.watermarks import hide, placed_objects, text_without_watermarks
from lexstream.pipelines.reading.rejections import check_limit, corrupt
from lexstream.schemas.limits import Limits

DOTS_PER_POINT = 300 / 72
FULL_PAGE_CHARACTERS = 1_500
SCAN_PIXELS = 400_000
SCAN_SHARE = 0.6  # of the page; a registry shrinks a scan to make room for its stamp
OUTLINED_LETTERS = 300


def pages(pdf: bytes, limits: Limits) -> Iterator[Page]:
    with _opened(pdf) as document:
        check_limit(limits, "pages", len(document))
        for page in document:
            with closing(page):
                yield _examined(page)


def picture(pdf: bytes, number: int) -> tuple[int, int, bytes]:
    """Its width, height and grey pixels. A stamp is left out, since it may lie across the scan's own text."""
    with _opened(pdf) as document:
        page = document[number]
        if _examined(page).is_stamped:
            hide(item for item, _ in placed_objects(page) if item.type == raw.FPDF_PAGEOBJ_TEXT)
        bitmap = page.render(
            scale=min(DOTS_PER_POINT, MAX_SIDE_PIXELS / max(page.get_size())), grayscale=True
        )
        return bitmap.stride, bitmap.height, bytes(bitmap.buffer)


@contextmanager
def _opened(pdf: bytes) -> Iterator[pypdfium2.PdfDocument]:
    try:
        with closing(pypdfium2.PdfDocument(pdf)) as document:
            yield document
    except pypdfium2.PdfiumError as error:
        if error.err_code in (raw.FPDF_ERR_PASSWORD, raw.FPDF_ERR_SECURITY):
            message = "The PDF is encrypted and needs a password. Send it without one."
            raise RejectedError("encrypted", message) from error
        raise corrupt("PDF", error) from error


def _examined(page: pypdfium2.PdfPage) -> Page:
    text = text_in_reading_order(page, text_without_watermarks(page)).replace("\f", "\ufffd")
    is_sparse = sum(map(len, set(text.splitlines()))) < FULL_PAGE_CHARACTERS
    is_pictured = is_sparse and _is_pictured(page)
    return Page(text, is_pictured, is_pictured and bool(text.strip()) and _is_scan_under_text(page))


def _is_pictured(page: pypdfium2.PdfPage) -> bool:
    objects = list(
        islice(page.get_objects([raw.FPDF_PAGEOBJ_IMAGE, raw.FPDF_PAGEOBJ_PATH]), OUTLINED_LETTERS)
    )
    sizes = [item.get_px_size() for item in objects if item.type == raw.FPDF_PAGEOBJ_IMAGE]
    return sum(width * height for width, height in sizes) >= SCAN_PIXELS or len(objects) >= OUTLINED_LETTERS


def _is_scan_under_text(page: pypdfium2.PdfPage) -> bool:
    """Text that an earlier OCR left is invisible, or lies beneath the scan. A stamp lies on top."""
    scan_area = SCAN_SHARE * page.get_width() * page.get_height()
    covered, on_top, unseen = 0.0, 0, 0
    for item, place in placed_objects(page):
        if item.type == raw.FPDF_PAGEOBJ_IMAGE:
            covered += abs(place.a * place.d - place.b * place.c)
        elif item.type == raw.FPDF_PAGEOBJ_TEXT:
            is_invisible = raw.FPDFTextObj_GetTextRenderMode(item) == raw.FPDF_TEXTRENDERMODE_INVISIBLE
            is_seen = covered >= scan_area and not is_invisible
            on_top, unseen = on_top + is_seen, unseen + (not is_seen)
    return on_top > unseen
