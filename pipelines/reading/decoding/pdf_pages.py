"""The text and the pictures of a PDF's pages.

A typesetter nearly always draws text in the order in which it is read. So geometry orders two columns only
where a page is plainly drawn across them, or right to left. Watermarks are left out: they split sentences.
"""

import ctypes
import math
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager, suppress
from itertools import islice, pairwise
from typing import NamedTuple

import pypdfium2
from pypdfium2 import raw

from lexstream.pipelines.errors import RejectedError
from lexstream.pipelines.reading.decoding import MAX_SIDE_PIXELS, Page
from lexstream.pipelines.reading.markup import RAISE
from lexstream.pipelines.reading.rejections import check_limit, corrupt
from lexstream.pipelines.reading.typography import HEADING_LINES, headings_by_type
from lexstream.schemas.documents import Limits

DOTS_PER_POINT = 300 / 72
FULL_PAGE_CHARACTERS = 1_500
SCAN_PIXELS = 400_000
SCAN_SHARE = 0.6  # of the page; a registry shrinks a scan to make room for its stamp
OUTLINED_LETTERS = 300


def pages(pdf: bytes, limits: Limits) -> Iterator[Page]:
    with _opened(pdf) as document:
        check_limit(limits, "pages", len(document))
        for number, page in enumerate(document):
            with closing(page):
                yield _examined(page) if number else _front_page(page)


def _front_page(page: pypdfium2.PdfPage) -> Page:
    front = _examined(page)._replace(headings=_headings(page.get_textpage()))
    with suppress(UnicodeError):  # a damaged property is no reason to refuse the text
        front = front._replace(name=page.pdf.get_metadata_value("Title"))
    return front


def _headings(text_page: pypdfium2.PdfTextPage) -> dict[str, float]:
    lines = islice(_LINE.finditer(text_page.get_text_range()), HEADING_LINES)
    return headings_by_type([(line[0], *_type_at(text_page, line.start())) for line in lines])


def _type_at(text_page: pypdfium2.PdfTextPage, index: int) -> tuple[int, bool]:
    """A character's size in points, and whether it is bold."""
    place, font = raw.FS_MATRIX(), ctypes.create_string_buffer(128)
    raw.FPDFText_GetMatrix(text_page, index, place)
    raw.FPDFText_GetFontInfo(text_page, index, font, len(font), None)
    size = raw.FPDFText_GetFontSize(text_page, index) * math.hypot(place.c, place.d)
    return round(size), b"bold" in font.value.lower()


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
    text_page = text_without_watermarks(page)
    text = _with_superscripts(text_in_reading_order(page, text_page), text_page).replace("\f", "\ufffd")
    is_sparse = sum(map(len, set(text.splitlines()))) < FULL_PAGE_CHARACTERS
    is_pictured = is_sparse and _is_pictured(page)
    return Page(text, is_pictured, is_pictured and bool(text.strip()) and _is_scan_under_text(page))


RAISED_SHARE = 0.2  # of a figure's height
# A provision's number. pdfium may put a raised part on a line of its own.
_NUMBER = re.compile(
    r"(?:[Aa]rt\w{0,5}\.?|§|[ČčЧч][lл]\.)\s+(\d{1,4}\s{0,2}\d{1,3}[a-z]{0,2})(?:\r\n(?=[.,]))?"
)


def _with_superscripts(text: str, text_page: pypdfium2.PdfTextPage) -> str:
    """So that "Art. 2¹" does not read as "Art. 21". `text` may differ from the page's in order and spaces."""
    spellings = defaultdict(list)
    for number in _NUMBER.finditer(text_page.get_text_range()):
        spellings["".join(number[0].split())].append(_raised(number, text_page))

    def respelled(number: re.Match[str]) -> str:
        drawn = spellings["".join(number[0].split())]
        return (drawn and drawn.pop(0)) or number[0]

    return _NUMBER.sub(respelled, text) if any(map(any, spellings.values())) else text


def _raised(number: re.Match[str], text_page: pypdfium2.PdfTextPage) -> str | None:
    (start, end), text = number.span(1), number.string
    boxes = [
        Box(*text_page.get_charbox(at, loose=True)) for at in range(start, min(end, text_page.count_chars()))
    ]
    for index, box in enumerate(boxes, start):
        margin = RAISED_SHARE * (boxes[0].top - boxes[0].bottom)
        if text[index].isdecimal() and boxes[0].bottom + margin < box.bottom < boxes[0].top - margin:
            return text[number.start() : index].rstrip() + text[index:end].translate(RAISE)
    return None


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


GUTTER_SHIFTS = (0, -6, 6, -12, 12, -20, 20)  # points from the middle of the page
GUTTER_WIDTH = 6
COLUMN_WIDTH_SHARE = 0.22  # of the page; table cells are narrower
LEAST_LINES = 4


class Box(NamedTuple):
    """Where something is drawn on a page."""

    left: float
    bottom: float
    right: float
    top: float


def text_in_reading_order(page: pypdfium2.PdfPage, text_page: pypdfium2.PdfTextPage) -> str:
    sheet = Box(*page.get_bbox())
    text: str = text_page.get_text_bounded()
    gutter = _gutter(text_page, sheet, lines=text.count("\n") + 1)
    if gutter is None:
        return text
    lines = _lines(text_page)
    if not _is_out_of_order(lines, gutter, COLUMN_WIDTH_SHARE * (sheet.right - sheet.left)):
        return text
    texts = (text_page.get_text_bounded(*region).strip() for region in _regions(lines, gutter, sheet))
    return "\n".join(filter(None, texts))


def _gutter(text_page: pypdfium2.PdfTextPage, sheet: Box, lines: int) -> float | None:
    """A vertical strip near the middle that few lines cross."""
    for shift in GUTTER_SHIFTS:
        middle = (sheet.left + sheet.right) / 2 + shift
        strip = Box(middle - GUTTER_WIDTH / 2, sheet.bottom, middle + GUTTER_WIDTH / 2, sheet.top)
        if len(text_page.get_text_bounded(*strip).split()) <= lines / 4:
            return middle
    return None


def _lines(text_page: pypdfium2.PdfTextPage) -> list[Box]:
    """In the order of drawing, with the words of a line joined."""
    lines: list[Box] = []
    for box in (Box(*text_page.get_rect(index)) for index in range(text_page.count_rects())):
        last = lines[-1] if lines else None
        if last and box.bottom < last.top and last.bottom < box.top and abs(box.left - last.right) < 8:
            lines[-1] = Box(last.left, min(last.bottom, box.bottom), box.right, max(last.top, box.top))
        else:
            lines.append(box)
    return lines


def _is_out_of_order(lines: list[Box], gutter: float, least_width: float) -> bool:
    column_lines = [line for line in lines if not line.left < gutter < line.right]
    on_right = [line.left >= gutter for line in column_lines if line.right - line.left >= least_width]
    shorter_column = min(sum(on_right), len(on_right) - sum(on_right))
    changes = sum(one != other for one, other in pairwise(on_right))
    return shorter_column >= LEAST_LINES and (changes >= shorter_column or (changes == 1 and on_right[0]))


def _regions(lines: list[Box], gutter: float, sheet: Box) -> list[Box]:
    """From the top: the left and the right column, down to each line that spans both, then that line."""
    regions, top = [], sheet.top
    spanning = sorted((line for line in lines if line.left < gutter < line.right), key=lambda line: -line.top)
    for line in [*spanning, sheet._replace(top=sheet.bottom)]:
        if line.top < top:
            regions += [Box(sheet.left, line.top, gutter, top), Box(gutter, line.top, sheet.right, top)]
            regions.append(Box(sheet.left, line.bottom, sheet.right, line.top))
            top = line.bottom
    return regions


SLANT_DEGREES = 8  # the text of a skewed scan stays below it
FAINT = 0.4  # of the contrast between black and white
LARGE_POINTS = 30
TILES = 3
SHORT_CHARACTERS = 40

_LINE = re.compile(r"\S[^\r\n]*")


def text_without_watermarks(page: pypdfium2.PdfPage) -> pypdfium2.PdfTextPage:
    """A watermark is slanted or faint, and also large or repeated. A table's slanted heading is neither."""
    text_page = page.get_textpage()
    if not _has_odd_line(text_page):  # looking at every object would double the time of an ordinary page
        return text_page
    odd = [
        (item, _text_of(item, text_page), _points(item, place))
        for item, place in placed_objects(page)
        if item.type == raw.FPDF_PAGEOBJ_TEXT and (_is_slanted(place) or _is_faint(item))
    ]
    counts = Counter(text for _, text, _ in odd)
    is_tiled = len(odd) >= TILES * len(counts)  # whereas body text in pale ink repeats only a few words
    hide(item for item, text, points in odd if points >= LARGE_POINTS or (is_tiled and counts[text] >= TILES))
    return page.get_textpage()


def hide(objects: Iterable[pypdfium2.PdfObject]) -> None:
    for item in objects:
        raw.FPDFPageObj_SetIsActive(item, False)


def placed_objects(page: pypdfium2.PdfPage) -> Iterator[tuple[pypdfium2.PdfObject, pypdfium2.PdfMatrix]]:
    """In the order of drawing, each with its place on the page, through the forms that hold it."""
    places = [pypdfium2.PdfMatrix()]
    for item in page.get_objects():
        del places[item.level + 1 :]
        if item.type in (raw.FPDF_PAGEOBJ_TEXT, raw.FPDF_PAGEOBJ_IMAGE, raw.FPDF_PAGEOBJ_FORM):
            places.append(item.get_matrix().multiply(places[-1]))
            yield item, places[-1]


def _has_odd_line(text_page: pypdfium2.PdfTextPage) -> bool:
    """Only the lines that are short, repeated, or drawn first or last can be a watermark."""
    lines = list(_LINE.finditer(text_page.get_text_range()))
    counts = Counter(line[0] for line in lines)
    likely = {line[0]: line for line in lines if len(line[0]) <= SHORT_CHARACTERS or counts[line[0]] > 1}
    indices = [line.start() for line in [*lines[:1], *likely.values()]] + [
        line.end() - 1 for line in lines[-1:]
    ]
    return any(_is_odd_character(text_page, index) for index in indices)


def _is_odd_character(text_page: pypdfium2.PdfTextPage, index: int) -> bool:
    item, place = raw.FPDFText_GetTextObject(text_page, index), raw.FS_MATRIX()
    return bool(item and raw.FPDFText_GetMatrix(text_page, index, place)) and (
        _is_slanted(place) or _is_faint(item)
    )


def _is_slanted(place: pypdfium2.PdfMatrix) -> bool:
    return SLANT_DEGREES < math.degrees(math.atan2(place.b, place.a)) % 90 < 90 - SLANT_DEGREES


def _is_faint(item: pypdfium2.PdfObject) -> bool:
    """White is not faint: it is a heading on a dark band."""
    channels = [ctypes.c_uint() for _ in "rgba"]
    is_known = raw.FPDFPageObj_GetFillColor(item, *channels)
    *colour, opacity = (channel.value / 255 for channel in channels)
    return bool(is_known) and 0 < (1 - min(colour)) * opacity < FAINT


def _points(item: pypdfium2.PdfObject, place: pypdfium2.PdfMatrix) -> float:
    return float(item.get_font_size()) * math.hypot(place.c, place.d)


def _text_of(item: pypdfium2.PdfObject, text_page: pypdfium2.PdfTextPage) -> str:
    item.textpage = text_page
    return str(item.extract()).strip()
