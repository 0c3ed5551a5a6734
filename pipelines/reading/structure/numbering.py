"""Telling an act's own articles from the other lines that begin like one.

Each line earns a score and each step from one number to another has a cost. The best path through the lines
is the document's numbering. It falls into series, a new one wherever the count starts anew.
"""

import re
from bisect import bisect_left, bisect_right, insort
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache
from itertools import combinations, groupby, islice, pairwise, takewhile
from math import inf
from operator import ne

from lexstream.pipelines.reading.structure.label_lines import MOST_LINES, LabelLine, Quotations
from lexstream.pipelines.reading.structure.wording import any_of, before_number, letter_pattern, phrases

# An ordinary article earns 1. Scores and costs are in that unit.
DOUBTFUL = 0.01  # taken only where nothing better has its place; if negative, only to close a gap
GAP = 0.6  # articles get repealed
SKIPPED_NUMBER = 0.001  # of two gaps, the narrower wins
RESTART = 0.9
RESTART_AFTER_END = 0.2  # an end is a closing line, an annex or a protocol
PAST_AN_END = 0.5  # the article before may have had a form or a table in it
OTHER_LAYOUT = 0.5  # one label stands alone on its line and the other does not
LOOKAHEAD = 60  # lines that may stand between two articles
NEAREST_NUMBERS = 5  # a line is tried after so many lower ones, which keeps the search linear
MOST_OUT_OF_TURN = 2  # labels in a row
CONTENTS_ENTRY_CHARACTERS = 400
_SENTENCE_END = re.compile(r"[^.\s] ?[.;:][\"'’”“»]?\s*$", re.MULTILINE)

Series = list[LabelLine]


@dataclass(slots=True)
class _Path:
    """The best numbering that ends with `line`."""

    score: float
    line: LabelLine
    before: "_Path | None" = None
    restarts: bool = False
    interrupted: tuple[int, ...] = ()  # the last number of the series before, unless an end closed it


@dataclass
class Numbering:
    """Chooses the articles of a text, given where its closing lines, annexes and protocols begin."""

    text: str
    closings: Sequence[int] = ()
    annexes: Sequence[int] = ()
    protocols: Sequence[int] = ()

    def articles(self, lines: list[LabelLine]) -> list[LabelLine]:
        """Those of every series that is an instrument: no table of contents, memorandum or annex."""
        kept: list[Series] = []
        numbered = [line for line in lines if line.value]
        kinds = self.closings, self.annexes, self.protocols
        for line in numbered:
            line.ends_before = [bisect_left(ends, line.start) for ends in kinds]
        if not numbered or _count_plainly(lines):  # as in most acts, which leaves nothing to choose
            return numbered
        _mark_entries(self.text, numbered)
        for series in _best_series(numbered):
            while kept and self._only_announces(kept[-1], series):
                kept.pop()
            if not kept or self.is_attached(kept[-1][-1], series):
                kept.append(_with_misread(series, lines))
        return [line for series in kept for line in series]

    def _only_announces(self, series: Series, later: Series) -> bool:
        """Whether `series` is a table of contents, or a memorandum on the articles of `later`."""
        if _is_a_list(series) or _is_a_list(later):
            return not _is_a_list(later)
        last, first = series[-1], later[0]
        has_closed = max(_latest(self.closings, first), _latest(self.protocols, first)) > last.start
        has_annex = _latest(self.annexes, first) > last.start
        if has_closed or (has_annex and series[0].alone) or not _is_first(first):
            return False
        is_repeated = len(series) > 3 and last.value == later[-1].value
        return is_repeated or not _is_first(series[0]) or (first.alone and not any(a.alone for a in series))

    def is_attached(self, last: LabelLine, series: Series) -> bool:
        """Whether `series` is an agreement, protocol or code after `last`. An annex ends at a protocol."""
        annex, protocol = (_latest(starts, series[0]) for starts in (self.annexes, self.protocols))
        is_in_annex = annex > max(last.start, protocol)
        counts_on = _is_first(series[0]) or series[0].value > last.value
        return counts_on and len(series) > 1 and not is_in_annex and not _is_a_list(series)


def _count_plainly(lines: list[LabelLine]) -> bool:
    return all(
        line.value == (number,) and line.is_credible and _are_alike(line, lines[0])
        for number, line in enumerate(lines, 1)
    )


def _are_alike(line: LabelLine, other: LabelLine) -> bool:
    """They are laid out in the same way, and no end lies between them."""
    return line.alone == other.alone and line.ends_before == other.ends_before


def _best_series(lines: list[LabelLine]) -> list[Series]:
    start = leader = at_last_end = _Path(0, LabelLine(0, 0, "0", (0,)))
    best: dict[tuple[int, ...], _Path] = {}  # by number, since the last end
    values: list[tuple[int, ...]] = []  # its keys, in order
    previous = start.line
    for line, score in _scored(lines):
        if line.ends_before != previous.ends_before:
            at_last_end, best, values = leader, {}, []
        previous = line
        path = _step(leader, line, score)
        if path.score < leader.score + score:  # else no other step can be better
            place = bisect_right(values, line.value)
            nearest = [best[value] for value in values[max(0, place - NEAREST_NUMBERS) : place]]
            steps = [_step(other, line, score) for other in (*nearest, at_last_end, start)]
            path = max(*steps, path, key=lambda step: step.score)
        if line.value not in best:
            insort(values, line.value)
        if path.score > best.setdefault(line.value, path).score:
            best[line.value] = path
        leader = path if path.score > leader.score else leader
    return _series_of(leader)


def _scored(lines: list[LabelLine]) -> Iterator[tuple[LabelLine, float]]:
    """A line between two consecutive numbers is quoted or cited, whether or not marks show it."""
    counts = Counter(line.value for line in lines)
    host, next_own = lines[0], 0
    for place, line in enumerate(lines):
        if place >= next_own and line.is_credible:
            host, next_own = line, _successor(lines, place)
        is_enclosed = place < next_own and (line.quoted or line.value != host.value)
        is_listed = line.is_entry and counts[line.value] > 1
        is_announced = place > 0 and line.introduced and not _is_first(line)  # a quotation without marks
        if is_enclosed or (line.runs_on and (line.alone or line is lines[-1])):
            yield line, -DOUBTFUL
        else:
            yield line, DOUBTFUL if is_listed or is_announced or not line.is_credible else 1


def _successor(lines: list[LabelLine], place: int) -> int:
    """Where the next number stands, or 0 if a new count or an end comes first."""
    last = lines[place]
    for later, line in enumerate(lines[place + 1 : place + LOOKAHEAD], place + 1):
        if line.is_credible and line.alone == last.alone and _follows(last, line):
            return later if line.ends_before == last.ends_before else 0
        if line.is_credible and _is_first(line):
            break
    return 0


def _step(path: _Path, line: LabelLine, score: float) -> _Path:
    """`path` with one more line, which goes on counting, skips numbers or starts anew."""
    last, score = path.line, path.score + score
    ends = sum(map(ne, last.ends_before, line.ends_before))  # how many kinds of them lie between
    layout = OTHER_LAYOUT * (last.alone != line.alone)
    if not path.before and _is_first(line):
        return _Path(score - layout, line, path, True)
    if _follows(last, line) and ends < 2:
        return _Path(score - layout / 2 - ends * PAST_AN_END, line, path, False, path.interrupted)
    if not line.is_credible or (line.number == last.number and not ends):
        return _Path(-inf, line)
    if ends:
        return _Path(score - RESTART_AFTER_END - GAP * (not _is_first(line)), line, path, True)
    if _is_first(line):
        return _Path(score - RESTART - layout, line, path, True, last.value)
    if line.value <= last.value or last.value < path.interrupted < line.value:
        return _Path(-inf, line)  # in the second case, the new count was only quoted
    skipped = SKIPPED_NUMBER * min(line.value[0] - last.value[0], 50)
    return _Path(score - GAP - skipped - layout, line, path, not path.before, path.interrupted)


def _series_of(path: _Path) -> list[Series]:
    backwards: list[Series] = [[]]
    while path.before:
        backwards[-1].append(path.line)
        if path.restarts:
            backwards.append([])
        path = path.before
    return [series[::-1] for series in reversed(backwards) if series]


def _mark_entries(text: str, lines: list[LabelLine]) -> None:
    """An entry of a list has a few words and no sentence, or just the heading that its article has too."""
    headings, short = set(), []
    for line, stop in zip(lines, stops_of(text, lines), strict=True):
        words = text[line.end : min(stop, line.end + CONTENTS_ENTRY_CHARACTERS)]
        heading, _, body = words.lstrip(" \t\n.:-–—").partition("\n")
        if len(words) == CONTENTS_ENTRY_CHARACTERS or _SENTENCE_END.search(body):
            headings.add((line.value, heading))
        else:
            short.append((line, heading))
    for line, heading in short:
        line.is_entry = (line.value, heading) in headings or not _SENTENCE_END.search(heading)


def stops_of(text: str, lines: list[LabelLine]) -> list[int]:
    return [*(line.start for line in lines), len(text)][1:]


def _is_a_list(series: Series) -> bool:
    """Its last entry runs on into whatever follows, so that one tells nothing."""
    return 2 * sum(line.is_entry for line in series[:-1]) > len(series) - 1


def _is_first(line: LabelLine) -> bool:
    return max(line.value) <= 1


def _follows(last: LabelLine, line: LabelLine) -> bool:
    """5 is followed by 6, 5a, 5¹ or 5-1, and 2.3 by 2.4 or 3.1. In France, 5 A comes before 5."""
    if line.value == last.value:
        is_inserted = not (line.number or "0")[-1].isdecimal() or " " in (last.number or "")[-3:]
        return line.number != last.number and is_inserted
    for depth, (old, new) in enumerate(zip((*last.value, 0), line.value, strict=False)):
        if new != old:
            return new == old + 1 and set(line.value[depth + 1 :]) <= {1}
    return False


def _with_misread(series: Series, lines: list[LabelLine]) -> Series:
    """With the labels that were passed over, where they exactly fill a gap: OCR misread their figures."""
    places = [bisect_left(lines, line.start, key=lambda other: other.start) for line in series]
    filled, last = [], 0
    for line, (after, place) in zip(series, pairwise([max(-1, places[0] - 2), *places]), strict=True):
        passed = [other for other in lines[after + 1 : place] if other.alone and other.is_credible]
        if line.value == (last + len(passed) + 1,):
            filled += [replace(other, number=str(n), value=(n,)) for n, other in enumerate(passed, last + 1)]
        filled.append(line)
        last = line.value[0]
    return filled


def with_those_out_of_turn(text: str, articles: list[LabelLine], lines: list[LabelLine]) -> list[LabelLine]:
    """Drafters repeat and swap numbers. Unlike a quoted article, such a one follows a finished sentence."""
    if len(articles) in (0, len(lines)):
        return articles
    starts = [article.start for article in articles]
    highest = max(article.value[0] for article in articles)
    found = []
    for place, following in groupby(lines, key=lambda line: bisect_right(starts, line.start)):
        host, *passed = following
        for line in passed if place and len(passed) <= MOST_OUT_OF_TURN else ():
            is_near = bool(line.value) and line.value[0] <= highest + 1
            is_like = line.is_credible and not line.is_entry and _are_alike(line, host)
            if not (is_near and is_like and _begins_afresh(text, line)):
                break
            found.append(line)
    return sorted(articles + found, key=lambda line: line.start)


def _begins_afresh(text: str, line: LabelLine) -> bool:
    before, after = text[max(0, line.start - 9) : line.start], text[line.end : line.end + 9]
    return before.rstrip().endswith(".") and not after.lstrip(" \n.(")[:1].islower()


def _latest(offsets: Sequence[int], line: LabelLine) -> int:
    place = bisect_left(offsets, line.start)
    return offsets[place - 1] if place else -1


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
    numbered = Numbering(text, annexes=schedule_starts(text)).articles(lines)
    series = [*numbered[:1], *takewhile(lambda line: line.number != "1", numbered[1:])]
    return [_with_heading(text, line) for line in series]


def _with_heading(text: str, line: LabelLine) -> LabelLine:
    """Where the figure has a full stop, the heading stands above it."""
    above = _HEADING_ABOVE.search(text, max(0, line.start - 220), line.start)
    if above and not above[1].isupper() and text[line.start].isdigit() and text[line.end] == ".":
        return replace(line, start=above.start(1), end=above.start(1))
    return line
