"""The articles of a scan in which OCR misread too many figures for them to be followed."""

import re
from bisect import bisect_left
from itertools import groupby, islice

from pipelines.reading.structure.label_lines import MOST_LINES, LabelLine
from pipelines.reading.structure.wording import any_of, before_number, phrases

UNREAD = "?"


def recounted(text: str, found: list[LabelLine], closings: list[int]) -> list[LabelLine]:
    """Every line that is a label and little else, if that is plainly better than what was `found`."""
    label = rf"({any_of(phrases('sole'))})|{before_number('article')}(.{{0,5}}?)"
    pattern = re.compile(rf"^\W{{0,5}}?({label})\W?$", re.IGNORECASE | re.MULTILINE)
    labels = islice(pattern.finditer(text), MOST_LINES)
    acts = groupby(labels, key=lambda label: bisect_left(closings, label.start()))
    lines = [line for _, act in acts for line in _counted(list(act))]
    is_counted = all(line.number != UNREAD for line in lines)
    return lines if len(lines) > (1 if is_counted else 2) * len(found) else found


def _counted(labels: list[re.Match[str]]) -> list[LabelLine]:
    """Numbered by their places, if half of the figures agree with those."""
    agreeing = sum((label[3] or "").strip() == str(place) for place, label in enumerate(labels, 1))
    is_countable = 2 * agreeing >= len(labels)
    return [
        LabelLine(label.start(1), label.end(), None if label[2] else str(n) if is_countable else UNREAD, (n,))
        for n, label in enumerate(labels, 1)
    ]
