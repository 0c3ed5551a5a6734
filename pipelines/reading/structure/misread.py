"""The articles of a scan in which OCR misread too many figures for them to be followed."""

import re
from bisect import bisect_left
from collections.abc import Iterator
from functools import cache
from itertools import combinations, groupby, islice

from lexstream.pipelines.reading.structure.label_lines import MOST_LINES, LabelLine
from lexstream.pipelines.reading.structure.wording import any_of, before_number, letter_pattern, phrases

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
