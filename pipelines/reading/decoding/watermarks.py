"""Leaving out watermarks, which a PDF may draw in the middle of a sentence."""

import ctypes
import math
import re
from collections import Counter
from collections.abc import Iterable, Iterator

import pypdfium2
from pypdfium2 import raw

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
