"""Telling an act's own articles from the other lines that begin like one, by following their numbers."""

import re
from bisect import bisect_left
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cache
from itertools import combinations, groupby, islice, pairwise, takewhile

from lexstream.pipelines.reading.structure.label_lines import MOST_LINES, LabelLine, Quotations
from lexstream.pipelines.reading.structure.wording import any_of, before_number, letter_pattern, phrases

LOOKAHEAD = 60  # lines that may stand between two articles: those quoted without marks, and references
CONTENTS_ENTRY_CHARACTERS = 400
_SENTENCE_END = re.compile(r"[^.\s] ?[.;:][\"'’”“»]?\s*$", re.MULTILINE)

Run = list[LabelLine]


@dataclass
class Numbering:
    """A run is a series of articles with rising numbers. An agreement attached to a decision is a second."""

    text: str
    lines: list[LabelLine]
    closings: list[int]
    annexes: list[int]

    def articles(self) -> list[LabelLine]:
        runs: list[Run] = []
        position = 0
        while position < len(self.lines):
            if not self._may_open(position):
                position += 1
                continue
            run, position = self._run(position)
            while runs and self._only_announces(runs[-1], run):
                runs.pop()
            if not runs or self._is_another_instrument(runs[-1], run):
                runs.append(run)
        return [line for run in runs for line in run]

    def _may_open(self, position: int) -> bool:
        line = self.lines[position]
        return _is_credible(line) and (line.alone or _is_first(line) or self._is_followed(position))

    def _is_followed(self, position: int) -> bool:
        line = self.lines[position]
        return any(_follows(line, later) for later in self.lines[position + 1 : position + 3])

    def _run(self, position: int) -> tuple[Run, int]:
        first = self.lines[position]
        before = [line for line in self.lines[max(0, position - 1) : position] if not line.value]
        run = [*_filling((0,), before, first.value), first]
        while (following := self._next(position)) is not None:
            last, line = self.lines[position], self.lines[following]
            run += [*_filling(last.value, self.lines[position + 1 : following], line.value), line]
            position = following
        return run, position + 1

    def _next(self, position: int) -> int | None:
        """The next number if it comes at all, else the first higher one: articles get repealed."""
        last, second_best, higher = self.lines[position], None, None
        for place in range(position + 1, min(position + LOOKAHEAD, len(self.lines))):
            line = self.lines[place]
            if _is_inserted(last, line):
                return place
            if not _is_credible(line):
                continue
            is_next = _follows(last, line)
            if ends := _between(self.closings, last, line) + _between(self.annexes, last, line):
                if is_next and line.alone and ends == 1 and second_best is None and higher is None:
                    return place  # the last article had a form or a table in it
                break
            if is_next and (line.alone or not last.alone):
                return place
            if _is_first(line) and not _is_first(last) and self._is_followed(place):
                break
            if is_next:
                second_best = second_best or place
            elif higher is None and self._resumes(last, place):
                higher = place
        return second_best or higher

    def _resumes(self, last: LabelLine, position: int) -> bool:
        line = self.lines[position]
        after = self.lines[position + 1 : position + 2]
        is_stray = any(_is_credible(later) and last.value < later.value < line.value for later in after)
        is_alike = line.alone or (not last.alone and (not after or self._is_followed(position)))
        return line.value > last.value and is_alike and not is_stray and not line.introduced

    def _only_announces(self, run: Run, later: Run) -> bool:
        """Whether `run` is a table of contents, or a memorandum on the articles of `later`."""
        if self._is_a_list(later):
            return False
        if self._is_a_list(run):
            return True
        if _between(self.closings, run[-1], later[0]) or not _is_first(later[0]):
            return False
        if _between(self.annexes, run[-1], later[0]) and run[0].alone:
            return False
        is_repeated = len(run) > 3 and run[-1].value == later[-1].value
        return is_repeated or not _is_first(run[0]) or (later[0].alone and not any(a.alone for a in run))

    def _is_another_instrument(self, earlier: Run, run: Run) -> bool:
        in_annex = _between(self.annexes, earlier[-1], run[0])
        return _is_first(run[0]) and len(run) > 1 and not in_annex and not self._is_a_list(run)

    def _is_a_list(self, run: Run) -> bool:
        """Most of its entries are a few words and no sentence."""
        entries = [
            following.start - line.end < CONTENTS_ENTRY_CHARACTERS
            and not _SENTENCE_END.search(self.text, line.end, following.start)
            for line, following in pairwise(run)
        ]
        return 2 * sum(entries) > len(entries)


def _is_credible(line: LabelLine) -> bool:
    return bool(line.value) and not (line.marked or line.quoted or line.runs_on)


def _is_first(line: LabelLine) -> bool:
    return set(line.value) == {1}


def _follows(last: LabelLine, line: LabelLine) -> bool:
    """5 is followed by 6, 5a or 5-1, and 2.3 by 2.4 or 3.1."""
    if line.value == last.value:
        return line.number != last.number and not (line.number or "0")[-1].isdigit()
    for depth, (old, new) in enumerate(zip((*last.value, 0), line.value, strict=False)):
        if new != old:
            return new == old + 1 and set(line.value[depth + 1 :]) <= {1}
    return False


def _is_inserted(last: LabelLine, line: LabelLine) -> bool:
    """Some consolidated texts keep the quotation marks around an article that an amendment inserted."""
    is_unannounced = line.marked and not line.introduced and not line.quoted
    return is_unannounced and line.alone and line.value == last.value and _follows(last, line)


def _filling(last: tuple[int, ...], skipped: list[LabelLine], following: tuple[int, ...]) -> list[LabelLine]:
    """The skipped lines, if they exactly fill a gap: OCR misread them, or a quotation was left open."""
    if len(last) != 1 or len(following) != 1 or not 0 < following[0] - last[0] - 1 <= len(skipped):
        return []
    missing = range(last[0] + 1, following[0])
    unmarked = [line for line in skipped if not line.marked]
    numbered = [line for line in unmarked if line.value and line.value[0] in missing]
    if [line.value[0] for line in numbered] == list(missing):
        return numbered
    misread = [line for line in unmarked if line.alone and not (line.quoted or line.runs_on)]
    if len(misread) != len(missing):
        return []
    return [replace(line, number=str(n), value=(n,)) for line, n in zip(misread, missing, strict=True)]


def _between(offsets: list[int], first: LabelLine, second: LabelLine) -> bool:
    return bisect_left(offsets, first.start) < bisect_left(offsets, second.start)


UNREAD = "?"
MOST_LOST = 3  # labels in a row
CONFIRMING_LABELS = 6  # among which a second figure must show the same loss


def recounted(text: str, found: list[LabelLine], closings: list[int]) -> list[LabelLine]:
    """Every line that is a label and little else, if that is plainly better than what was `found`."""
    labels = islice(_label_pattern().finditer(text), MOST_LINES)
    acts = groupby(labels, key=lambda label: bisect_left(closings, label.start()))
    lines = [line for _, act in acts for line in _counted(list(act))]
    is_counted = all(line.number != UNREAD for line in lines)
    return lines if len(lines) > (1 if is_counted else 2) * len(found) else found


@cache
def _label_pattern() -> re.Pattern[str]:
    words = [label.removesuffix(" #") for label in phrases("article") if label.endswith("#")]
    blurred = "|".join(pattern for word in words if word.isalpha() for pattern in _with_two_misread(word))
    label = rf"({any_of(phrases('sole'))})|(?:{before_number('article')}|(?:{blurred})(?= ))(.{{0,5}}?)"
    return re.compile(rf"^(?=.{{4,30}}$)\W{{0,5}}?({label})\W?$", re.IGNORECASE | re.MULTILINE)


def _with_two_misread(word: str) -> Iterator[str]:
    """Its initial must be there. A shorter word would be taken for too many others."""
    for places in combinations(range(1, len(word)), 2) if len(word) >= 5 else ():
        yield "".join(
            r"\w" if place in places else letter_pattern(letter) for place, letter in enumerate(word)
        )


def _counted(labels: list[re.Match[str]]) -> list[LabelLine]:
    numbers = _numbers([(label[3] or "").strip() for label in labels])
    return [
        LabelLine(label.start(1), label.end(), None if label[2] else number, (place,))
        for place, (label, number) in enumerate(zip(labels, numbers, strict=True), 1)
    ]


def _numbers(figures: list[str]) -> list[str]:
    """Counted throughout if half of the figures agree with their places, else between two that agree."""
    shifts = [int(figure) - place if figure.isdecimal() else None for place, figure in enumerate(figures, 1)]
    if 2 * shifts.count(0) >= len(shifts):
        return [str(place) for place in range(1, len(shifts) + 1)]
    numbers: list[str] = []
    lost = 0
    for place, shift in enumerate(shifts, 1):
        if shift == lost:
            numbers += [str(earlier + lost) for earlier in range(len(numbers) + 1, place + 1)]
        elif (
            shift and lost < shift <= lost + MOST_LOST and shift in shifts[place : place + CONFIRMING_LABELS]
        ):
            lost = shift
            numbers += [*[UNREAD] * (place - 1 - len(numbers)), str(place + lost)]
    return numbers + [UNREAD] * (len(shifts) - len(numbers))


_CITATION = re.compile(r"Th(?:is|ese) (?:Act|Regulations|Order|Rules|Measure|Scheme) may\sbe\scited\s")
# "2. The …", "2.—(1) The …", "2 Heading", and "SECTION 1." before the "SEC. 2." of the United States
_PROVISION = re.compile(
    r"^[ \t]{0,80}+((?i:sec(?:tion|\.) )?((\d{1,4})[A-Z]{0,2}))(?:\.[—–-]?[ \t]*|[ \t]+)(?=\(1\)|[A-Z])",
    re.MULTILINE,
)
_END = re.compile(r"^[ \t]{0,80}+(?:SCHEDULES?|EXPLANATORY NOTE)\b", re.MULTILINE)
_HEADING_ABOVE = re.compile(r"\n([A-Z][^\n]{2,200}[\w)])\n+\Z")


def is_cited_act(text: str) -> bool:
    return "cited" in text and _CITATION.search(text) is not None


def schedule_starts(text: str) -> list[int]:
    return [found.start() for found in islice(_END.finditer(text), MOST_LINES)]


def provisions(text: str, quotations: Quotations) -> list[LabelLine]:
    """Only the first series, since schedules and notes are numbered alike."""
    lines = [
        LabelLine(*found.span(1), found[2], (int(found[3]),), alone=False, quoted=found.start() in quotations)
        for found in islice(_PROVISION.finditer(text), MOST_LINES)
    ]
    numbered = Numbering(text, lines, [], schedule_starts(text)).articles()
    series = [*numbered[:1], *takewhile(lambda line: line.number != "1", numbered[1:])]
    return [_with_heading(text, line) for line in series]


def _with_heading(text: str, line: LabelLine) -> LabelLine:
    """Where the figure has a full stop, the heading stands above it."""
    above = _HEADING_ABOVE.search(text, max(0, line.start - 220), line.start)
    if above and not above[1].isupper() and text[line.start].isdigit() and text[line.end] == ".":
        return replace(line, start=above.start(1), end=above.start(1))
    return line
