"""Where each printed page begins in the cleaned text."""

from lexstream.pipelines.reading.cleaning import plain_characters

HEAD_CHARACTERS = 1_000
PROBE_CHARACTERS = 30
SHORTEST_ANCHOR = 15
ANCHORS_TRIED = 3
MOST_LOST = 50_000  # characters that cleaning took from the pages since the last one that was found
MOST_GAINED = 1_500  # it may put a title before the first


def page_starts(printed: str, cleaned: str) -> list[int]:
    """`printed` ends each page with a form feed. A page with nothing left begins where the next does."""
    pages = printed.split("\f")
    if len(pages) == 1:
        return []
    flat = cleaned.replace("\n", " ")  # cleaning joins lines
    found: list[int | None] = [0]
    last, expected = 0, len(pages[0])
    for page in pages[1:] if pages[-1].strip() else pages[1:-1]:
        expected = min(expected, len(flat))
        start = _start(page, flat, max(last + 1, expected - MOST_LOST), expected)
        found.append(start)
        last, expected = (last, expected + len(page)) if start is None else (start, start + len(page))
    starts = [len(cleaned)]
    for start in reversed(found):
        starts.append(starts[-1] if start is None else start)
    return starts[:0:-1]


def _start(page: str, flat: str, earliest: int, expected: int) -> int | None:
    """Finds one of the page's first long lines near where it should be, then the lines just before it."""
    lines = [" ".join(line.split()) for line in plain_characters(page[:HEAD_CHARACTERS]).split("\n")]
    anchors: list[tuple[int, int, int]] = []  # (distance from where it is due, offset, line)
    ahead = 0
    for number, line in enumerate(lines):
        if len(line) >= SHORTEST_ANCHOR and len(anchors) < ANCHORS_TRIED:
            probe, due = line[:PROBE_CHARACTERS], expected + ahead
            places = flat.rfind(probe, earliest, due + len(probe)), flat.find(probe, due, due + MOST_GAINED)
            if near := [(abs(place - due), place, number) for place in places if place >= 0]:
                anchors.append(min(near))
        ahead += len(line) + 1
    if not anchors:
        return None
    _, start, number = min(anchors)
    for line in filter(None, reversed(lines[:number])):
        place = flat.rfind(
            line[: min(PROBE_CHARACTERS, len(line) - 1)], max(earliest, start - len(line) - 2), start
        )
        start = place if place >= 0 and len(line) > 3 else start
    return start
