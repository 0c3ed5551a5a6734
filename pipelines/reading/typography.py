"""The headings that a page's type sets apart."""

from itertools import groupby
from statistics import median_low

HEADING_LINES = 60  # whose type is compared


def headings_by_type(lines: list[tuple[str, float, bool]]) -> dict[str, float]:
    """Of lines with their size and boldness, the runs in one type that is larger than most, or bold."""
    usual = median_low([size for _, size, _ in lines] or [0])
    return {
        " ".join(text for text, _, _ in run): (size > usual) + is_bold
        for (size, is_bold), run in groupby(lines, key=lambda line: line[1:])
        if size > usual or is_bold
    }
