"""Finding an act's structure in its cleaned text, which is the same work for every format."""

import re
from collections.abc import Sequence
from itertools import pairwise

from lexstream.pipelines.reading.characters import plain_characters
from lexstream.pipelines.reading.structure.pieces import pieces_of
from lexstream.schemas.documents import Document, Outline

MOST_PIECES = 3_000
MOST_RECITALS = 3_000


def outline_of(document: Document, printed: str, article_openings: Sequence[str] = ()) -> Outline:
    """`printed` is the text before cleaning, with its form feeds."""
    text = document.text
    outline = Outline(pages=page_starts(printed, text))
    acts = [(act.start, act.end, act.title) for act in document.acts]
    marked_starts = [] if document.acts else _starts_of(article_openings, text)
    by_ocr = any(warning.code == "ocr" for warning in document.warnings)
    for start, end, title in acts or [(0, len(text), document.title or "")]:
        title_end = len(title) if text.startswith(title, start) else 0
        for piece in pieces_of(text[start:end], document.language, title_end, marked_starts, by_ocr):
            piece.start, piece.end = start + piece.start, start + piece.end
            outline.pieces.append(piece)
            if piece.kind == "preamble":
                outline.recitals += recitals_of(text, max(0, piece.start - 1), piece.end)
    outline.left_out = max(0, len(outline.pieces) - MOST_PIECES)
    del outline.pieces[MOST_PIECES:], outline.recitals[MOST_RECITALS:]
    return outline


def _starts_of(openings: Sequence[str], text: str) -> list[int]:
    """None at all if cleaning changed one past recognition. The wording then has to tell."""
    starts = [0]
    lined = f"\n{text}"
    for opening in openings:
        starts.append(lined.find(f"\n{opening}", starts[-1]) + 1)
        if not starts[-1]:
            return []
    return [start - 1 for start in starts[1:]]


MOST_SKIPPED = 3
FOOTNOTE_CHARACTERS = 700
_NUMBERED = re.compile(r"\n[ \t]{0,80}\(?(\d{1,3})\)\s+(?=\S)")
# On printed pages footnotes are numbered alike. They cite an issue of the Official Journal.
_END_OF_DATE = re.compile(r"\. ?\d\d?\. ?\d{4}")
_CITATION = re.compile(rf"[LC](?<!\w.),? ?\d[\d/ ]{{0,9}}\D{{1,7}}\d\d?{_END_OF_DATE.pattern}")


def recitals_of(text: str, start: int, end: int) -> list[tuple[int, int]]:
    """Each one's offset and number. The last series that starts after a colon wins, since a proposal's
    explanatory memorandum comes before its recitals."""
    marks = list(_NUMBERED.finditer(text, start, end))
    recitals: list[tuple[int, int]] = []
    may_cite = _END_OF_DATE.search(text, start, end) is not None  # far quicker to seek than a citation
    for mark, (_, stop) in zip(marks, pairwise([*(m.start() for m in marks), end]), strict=True):
        number, last = int(mark[1]), recitals[-1][1] if recitals else 0
        opening = text[mark.end() : min(stop, mark.end() + FOOTNOTE_CHARACTERS)] if may_cite else ""
        if number == 1 and _opens_recitals(text[max(start, mark.start() - 60) : mark.start()]):
            recitals = [(mark.start() + 1, 1)]
        elif last < number <= last + (MOST_SKIPPED if recitals else 1) and not _is_footnote(opening):
            recitals.append((mark.start() + 1, number))
    return recitals if len(recitals) > 1 else []


def _opens_recitals(before: str) -> bool:
    """A short line such as "Whereas:" does."""
    _, line_end, line = before.rstrip().rpartition("\n")
    return bool(line_end) and line.endswith(":")


def _is_footnote(opening: str) -> bool:
    sentence = opening.partition(".\n")[0]
    return bool(_END_OF_DATE.search(sentence) and _CITATION.search(sentence))


HEAD_CHARACTERS = 1_000
PROBE_CHARACTERS = 30
SHORTEST_ANCHOR = 15
ANCHORS_TRIED = 3
MOST_LOST = 50_000  # characters that cleaning took from the pages since the last one that was found
MOST_GAINED = 1_500  # it may put a title before the first


def page_starts(printed: str, cleaned: str) -> list[int]:
    """`printed` ends each page with a form feed. A page with nothing left begins where the next does."""
    if "\f" not in printed:
        return []
    pages = printed.split("\f")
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
