"""Cutting a document into pieces: windows for a model to read, passages for it to point at."""

from bisect import bisect_right
from collections.abc import Sequence

PASSAGE_CHARACTERS = 500
BREAKS = ("\n", ". ", "; ", " ")  # best first


def windows(count: int, size: int, stride: int, budget: int | None = None) -> list[tuple[int, int]]:
    """Sliding (start, end) ranges over `count` items; the last may be short.

    Past the budget they are spread evenly, always with the first.
    """
    if not 0 < stride <= size or (budget is not None and budget < 1):
        raise ValueError("Windows need 0 < stride <= size and a budget of at least 1.")
    starts = range(0, max(count - size, 0) + stride, stride) if count else range(0)
    return [(starts[i], min(starts[i] + size, count)) for i in spread(len(starts), budget)]


def spread(count: int, budget: int | None) -> list[int]:
    """At most `budget` of the indices below `count`, evenly apart, from the first to the last."""
    if budget is None or count <= budget:
        return list(range(count))
    return [i * (count - 1) // max(budget - 1, 1) for i in range(budget)]


def passages(text: str, size: int = PASSAGE_CHARACTERS) -> list[tuple[int, int]]:
    """Disjoint (start, end) offsets of pieces of at most `size` characters, without outer white space.

    A piece ends with a paragraph if it can, else with a sentence, else with a word.
    """
    found = []
    start, length = 0, len(text)
    while start < length:
        end = _last_break(text, start + size // 4, start + size) if start + size < length else length
        piece = text[start:end].lstrip()
        if piece:
            first = end - len(piece)
            found.append((first, first + len(piece.rstrip())))
        start = end
    return found


def split_at(spans: list[tuple[int, int]], borders: Sequence[int], text: str) -> list[tuple[int, int]]:
    """Cuts the spans at those of the ascending `borders` that lie beside a line end, and so in no word."""
    found = []
    for start, end in spans:
        for border in borders[bisect_right(borders, start) : bisect_right(borders, end - 1)]:
            if "\n" in text[border - 1 : border + 1] and not text[start:border].isspace():
                found.append((start, border))
                start = border
        found.append((start, end))
    return found


def _last_break(text: str, earliest: int, latest: int) -> int:
    for mark in BREAKS:
        position = text.rfind(mark, earliest, latest)
        if position >= 0:
            return position + len(mark)
    return latest
