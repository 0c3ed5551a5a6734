"""Reading two columns in order.

A typesetter nearly always draws text in the order in which it is read, and knows that order better than
geometry can. So geometry decides only where a page is plainly drawn across its columns, or right to left.
"""

from itertools import pairwise
from typing import NamedTuple

import pypdfium2

GUTTER_SHIFTS = (0, -6, 6, -12, 12, -20, 20)  # points from the middle of the page
GUTTER_WIDTH = 6
COLUMN_WIDTH_SHARE = 0.22  # of the page; table cells are narrower
LEAST_LINES = 4


class Box(NamedTuple):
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
