"""The numbered recitals of a preamble."""

import re
from itertools import pairwise

MOST_SKIPPED = 3
FOOTNOTE_CHARACTERS = 700
_NUMBERED = re.compile(r"\n[ \t]{0,80}\(?(\d{1,3})\)\s+(?=\S)")
# On printed pages footnotes are numbered alike. They cite an issue of the Official Journal.
_CITATION = re.compile(r"[LC](?<!\w.),? ?\d[\d/ ]{0,9}\D{1,7}\d\d?\. ?\d\d?\. ?\d{4}")


def recitals_of(text: str, start: int, end: int) -> list[tuple[int, int]]:
    """Each one's offset and number. The last series that starts after a colon wins, since a proposal's
    explanatory memorandum comes before its recitals."""
    marks = list(_NUMBERED.finditer(text, start, end))
    recitals: list[tuple[int, int]] = []
    for mark, (_, stop) in zip(marks, pairwise([*(m.start() for m in marks), end]), strict=True):
        number, last = int(mark[1]), recitals[-1][1] if recitals else 0
        opening = text[mark.end() : min(stop, mark.end() + FOOTNOTE_CHARACTERS)]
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
    return _CITATION.search(opening.partition(".\n")[0]) is not None
