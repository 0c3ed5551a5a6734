"""The passages that an amending act quotes."""

import re
from bisect import bisect_right

OPENING_MARKS = "\"'‘“„‚«»”‹"
_CLOSED_BY = {
    "‘": "’'",
    "“": "”",
    "„": '“”"',
    "‚": "‘’",
    "«": "»",
    "»": "«",
    "‹": "›",
}  # others by themselves
_OPENING = re.compile(rf":\s{{1,20}}([{OPENING_MARKS}])")
_MARK_AT_LINE_END = re.compile(rf"([{OPENING_MARKS}’›])[ .;,]{{0,3}}(?:and|or)?[ \t]*$", re.MULTILINE)
_APOSTROPHE = re.compile(r"(?<=\w)['’](?=\w)")


class Quotations:
    """A quotation opens after a colon and closes at the end of a line. One that never closes is none."""

    def __init__(self, text: str) -> None:
        self.starts: list[int] = []
        self.ends: list[int] = []
        openings = list(_OPENING.finditer(text))
        following: dict[str, int] = {}
        limits = []
        for opening in reversed(openings):  # the same mark opening again shows that this one was left open
            limits.append(following.get(opening[1], len(text)))
            following[opening[1]] = opening.start()
        for opening, limit in zip(openings, reversed(limits), strict=True):
            if opening.start() not in self and (end := _end(text, opening, limit)):
                self.starts.append(opening.end())
                self.ends.append(end)

    def __contains__(self, offset: int) -> bool:
        place = bisect_right(self.starts, offset)
        return place > 0 and offset < self.ends[place - 1]


def _end(text: str, opening: re.Match[str], limit: int) -> int | None:
    opener, start = opening[1], opening.end()
    closers = _CLOSED_BY.get(opener, opener)
    first_line_end = text.find("\n", start, limit)
    if _closes(text[start : limit if first_line_end < 0 else first_line_end], opener, closers):
        return None
    for mark in _MARK_AT_LINE_END.finditer(text, start, limit):
        line = text[max(start, text.rfind("\n", start, mark.start())) : mark.end()]
        if mark[1] in closers and _closes(line, opener, closers):
            return mark.end()
    return None


def _closes(line: str, opener: str, closers: str) -> bool:
    """Whether the line has a closing mark beyond those of the terms that it quotes itself."""
    line = _APOSTROPHE.sub("", line)
    if opener in closers:
        return line.count(opener) % 2 == 1
    return sum(map(line.count, closers)) > line.count(opener)
