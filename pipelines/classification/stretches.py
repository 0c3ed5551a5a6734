"""Finds the later subjects of a long text, such as an omnibus law.

Every family weighs the opening most, and some read little else. So a long text is also scored in stretches,
each as a text of its own, and a label that holds over a good share of them is added to those of the whole.
"""

import math
from collections.abc import Sequence
from itertools import pairwise

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from lexstream.pipelines.models.base import Features, Scores
from lexstream.schemas.taxonomy import Taxonomy

LONG = 45_000  # characters
LONG_IF_PARTLY_READ, PARTLY_READ = 25_000, 0.7  # characters, and the model's coverage of them
MOST_STRETCHES = 16
SHORTEST, LONGEST = 3_500, 64_000  # characters of a stretch; a longer text is sampled
LINE_END_WITHIN = 500
# Shares of the stretches in which a label must hold:
IN_A_ROW, SHORTEST_RUN = 0.25, 3  # on average, and in no fewer than so many
SCATTERED = 0.4  # in each
ABSENT = 0.1  # a score

Span = tuple[int, int]


def spans_of(text: str, coverage: float) -> list[Span]:
    """None for a text of ordinary length. `coverage` is the share that the model reads of it as a whole."""
    if len(text) <= (LONG_IF_PARTLY_READ if coverage < PARTLY_READ else LONG):
        return []
    count = min(len(text) // SHORTEST, MOST_STRETCHES)
    even = (len(text) * number // count for number in range(1, count))
    starts = [max(text.find("\n", start, start + LINE_END_WITHIN) + 1, start) for start in even]
    return [(start, min(end, start + LONGEST)) for start, end in pairwise([0, *starts, len(text)])]


def joint_coverage(length: int, whole: Features, spans: Sequence[Span], own: Sequence[Features]) -> float:
    """From each stretch's start to the next, what was read with the whole or alone, whichever is more."""
    borders = [*(start for start, _ in spans), length]
    within = np.array([np.diff(whole.passages.clip(*ends)).sum() for ends in pairwise(borders)])
    with_the_whole = within / max(within.sum(), 1) * whole.coverage * length
    alone = [(end - start) * text.coverage for (start, end), text in zip(spans, own, strict=True)]
    read = np.maximum(with_the_whole, alone).clip(max=np.diff(borders))
    return max(float(read.sum()) / length, whole.coverage)


def on_other_subjects(taxonomy: Taxonomy, whole: Scores, stretches: Scores, threshold: float) -> Scores:
    """(stretches, nodes), 0 for those that go on with the main subject, whose other labels are asides."""
    top, *lower = taxonomy.levels
    goes_on = stretches[:, whole[top].argmax()] >= threshold
    if lower:  # two subjects may share their top label, as air and rail transport do
        narrower = lower[0].start + whole[lower[0]].argmax()
        if whole[narrower] >= threshold and np.count_nonzero(stretches[:, narrower] >= threshold) > 1:
            goes_on &= stretches[:, narrower] >= ABSENT
    others: Scores = stretches * ~goes_on[:, None]
    return others


def lasting_scores(stretches: Scores, threshold: float) -> Scores:
    """(nodes,): the score that each label keeps over a good share of the stretches, if that is confident."""
    runs = sliding_window_view(stretches, max(math.ceil(IN_A_ROW * len(stretches)), SHORTEST_RUN), axis=0)
    scattered = np.sort(stretches, axis=0)[-math.ceil(SCATTERED * len(stretches))]
    scores = np.maximum(runs.mean(axis=2).max(axis=0), scattered)
    confident: Scores = scores * (scores >= threshold)
    return confident
