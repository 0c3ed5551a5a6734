"""Footnotes and their calls, which each version numbers anew and each format puts elsewhere.

Every text here is in `plain_letters`.
"""

import re
from bisect import bisect_right
from collections import Counter
from collections.abc import Sequence

from lexstream.schemas.documents import Piece, Span

CONTEXT_CHARACTERS = 24
END_CHARACTERS = 20  # two notes that begin or end alike for so long are versions of one
NOTE_LINES = 8  # on a printed page

_NUMBER = r"(?P<gap>\s?)(?P<number>\d{1,3}|\*{1,4} ?\d{0,2}|(?<= ))\s?[)\]]"
_CALLS = [re.compile(rf"\({_NUMBER}"), re.compile(rf"\[{_NUMBER}")]
_PROVISIONS = """point paragraph subsection section item recital definition considerant alinea nummer absatz
    punt ponto apartado lid σημει παραγραφ"""
_BEFORE_REFERENCE = re.compile(  # Article 5(2), 5(2) and (3), point (12)
    r"(?:(?<![\d/.,-])\d{1,3}(?:[a-z]| ?bis| ?ter)?"
    r"|\((?:\d{1,3}\w?|\w{1,2}|[ivx]{3,4})\)\s*(?:[,-]|[^\W\d]{1,4})?"
    rf"|\b(?:sub-?)?(?:{'|'.join(_PROVISIONS.split())})\w{{0,2}})\s*\Z"
)
_BEFORE_PARAGRAPH = re.compile(r"[.;:]\s+\Z")
_WORDS_FOLLOW = re.compile(r" *\w")
_UNIT_FOLLOWS = re.compile(r"\s(?:days?|weeks?|months?|years?|jours?|mois|ans|ημερ\w+|μην\w+|ετ[ηω]ν?)\b")

_NUMBERED_LINE = re.compile(rf"\n[ -]*[(\[]{_NUMBER}")
_UNFINISHED = r"(?:(?<![.;:])|(?<=\bp\.))"
# A note's first line, and those on which a printed page goes on with it
_NOTE = re.compile(rf".*(?:{_UNFINISHED}\n(?![(\[]\s?[\d*]{{1,3}}\s?[)\]] \w).+){{0,{NOTE_LINES}}}")
_ISSUE = re.compile(r"\d[,\s]\D{0,6}\d\d?\.\s?\d\d?\.\s?\d{4},\s?[^\W\d]{1,4}\b")  # L 119, 4.5.2016, p


def note_calls(text: str, jurisdiction: str | None) -> list[Span]:
    """Such as the "(12)" of "the Council (12)", but not that of "Article 5(12)" or of "thirty (30) days"."""
    calls = [found for pattern in _CALLS for found in pattern.finditer(text)]
    if jurisdiction not in (None, "EU"):  # where figures in brackets mostly repeat a number in words
        noted = {line["number"] for line in _NUMBERED_LINE.finditer(text)}
        calls = [call for call in calls if call["number"] in noted]
    return [call.span() for call in calls if _is_set_as_a_note(call) or _reads_as_a_call(text, *call.span())]


def citing_notes(text: str, calls: list[Span]) -> list[Span]:
    """Those that cite the Official Journal. An annex may list acts alike, but nothing calls its items."""
    called = Counter(text[start:end].strip("([ \n])") for start, end in calls)
    notes = []
    for line in reversed(list(_NUMBERED_LINE.finditer(text))):
        if _is_set_as_a_note(line) or called[line["number"]] > 0:
            end = _end_of_citation(text, line.end())
            if end:
                called[line["number"]] -= 1
                notes.append((line.start() + 1, end))
    return notes


def idle_notes(texts: Sequence[str], pieces: Sequence[list[Piece]]) -> list[list[Span]]:
    """Those of each of two versions that only came, went or moved. One that was reworded is a change."""
    notes = [_evident_notes(*version) for version in zip(texts, pieces, strict=True)]
    copies = [_copies(text, set(theirs.values())) for text, theirs in zip(texts, notes[::-1], strict=True)]
    kept = {*copies[0].values(), *copies[1].values()}
    ends = [{end for note in own.values() if note not in kept for end in _ends(note)} for own in notes]
    return [
        [*copied, *(span for span, note in own.items() if note in kept or theirs.isdisjoint(_ends(note)))]
        for copied, own, theirs in zip(copies, notes, ends[::-1], strict=True)
    ]


def _evident_notes(text: str, pieces: list[Piece]) -> dict[Span, str]:
    """The words of those that are numbered as no paragraph is, or that stand after the signature."""
    edges = [edge for piece in pieces for edge in (piece.start, piece.end)]
    notes = {}
    for line in _NUMBERED_LINE.finditer(text):
        passed = bisect_right(edges, line.end())
        is_outside = passed > 0 and passed % 2 == 0
        if is_outside or _is_set_as_a_note(line):
            end = _line_end(text, line.end())
            notes[line.start(), end] = "".join(text[line.end() : end].split())
    return notes


def _copies(text: str, notes: set[str]) -> dict[Span, str]:
    """Where the text has any of these notes, on one line or on several."""
    copies = {}
    for line in _NUMBERED_LINE.finditer(text) if notes else ():
        words, end = "", line.end() - 1
        for _ in range(NOTE_LINES):
            start, end = end + 1, _line_end(text, end + 1)
            words += "".join(text[start:end].split())
            if words and words in notes:
                copies[line.start(), end] = words
    return copies


def _ends(note: str) -> tuple[str, str]:
    return note[:END_CHARACTERS], note[-END_CHARACTERS:]


def _is_set_as_a_note(number: re.Match[str]) -> bool:
    """( 12 ), which is how a raised figure is read, or (*)."""
    return bool(number["gap"]) or number["number"].startswith("*")


def _reads_as_a_call(text: str, start: int, end: int) -> bool:
    context = max(0, start - CONTEXT_CHARACTERS)
    stop = _BEFORE_PARAGRAPH.search(text, context, start)
    if stop:
        return stop[0] == ". " and not _WORDS_FOLLOW.match(text, end)
    return not (_BEFORE_REFERENCE.search(text, context, start) or _UNIT_FOLLOWS.match(text, end))


def _end_of_citation(text: str, start: int) -> int | None:
    note = _NOTE.match(text, start)
    issues = list(_ISSUE.finditer(text, start, note.end())) if note else []
    return _line_end(text, issues[-1].end() + len(". 1")) if issues else None


def _line_end(text: str, start: int) -> int:
    end = text.find("\n", start)
    return len(text) if end < 0 else end
