"""Finds the later subjects of a long text, such as an omnibus law.

Every family weighs the opening most, and some read little else. So a long text is also scored in stretches,
each as a text of its own, and a label that holds over a good share of them is added to those of the whole.
Most texts are shorter and on one subject, so only their stretches that differ from the opening are scored.
"""

import math
import zlib
from collections.abc import Sequence
from itertools import pairwise

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from lexstream.pipelines.classification.familiarity import TopicTest
from lexstream.pipelines.models.base import Features, Floats, Scores
from lexstream.pipelines.models.bundle import Bundle
from lexstream.pipelines.text.stems import StemNumbering, distinct
from lexstream.schemas.taxonomy import Taxonomy

LONG = 45_000  # characters, from which every stretch is scored
LONG_IF_PARTLY_READ, PARTLY_READ = 25_000, 0.7  # characters, and the model's coverage of them
MOST_STRETCHES = 16
SHORTEST, LONGEST = 3_500, 64_000  # characters of a stretch; a longer text is sampled
LINE_END_WITHIN = 500
# Shares of the stretches in which a label must hold:
IN_A_ROW, SHORTEST_RUN = 0.25, 3  # on average, and in no fewer than so many
SCATTERED = 0.4  # in each
ABSENT = 0.1  # a score
# For a text that is not long:
SCREENED_FROM = 4_000  # characters
SCREENED_STRETCHES = 6  # fewer than any long text has
SAMPLE = 1_500  # characters from the start of each
MARGIN = 0.1  # above the threshold, since two stretches pass it by chance more often than three
ALIKE = 0.02  # a cosine
STOCK_WEIGHT = 3  # taken off every stem's, since any two acts share the stock phrases of law
BUCKETS = 1 << 16  # for the rare stems of a model that keeps only its common ones

Span = tuple[int, int]


class Screen:
    """Finds the stretches that may be on another subject, at a small part of the cost of scoring them."""

    def __init__(self, bundle: Bundle, topic_test: TopicTest) -> None:
        self._topic_test = topic_test
        known = topic_test.known_stems
        weights = known or dict.fromkeys(bundle.manifest.familiarity.stems, 0.0)
        self._numbers = {stem: number for number, stem in enumerate(weights)}
        own = np.array(list(weights.values()), np.float32) - STOCK_WEIGHT
        self._weights = np.append(own.clip(min=0), np.ones(0 if known else BUCKETS, np.float32))
        number_of = self._numbers.get if known else self._any_number
        self._stems = bundle.preparer.stem_numbering() or StemNumbering(topic_test.stemmer, number_of)

    def unlike_the_opening(self, text: str, language: str) -> list[Span]:
        """Each two in a row that share few rare words with the first. A table or a form does not count."""
        if len(text) < SCREENED_FROM:
            return []
        spans = _even_spans(text, SCREENED_STRETCHES)
        samples = [(start, min(end, start + SAMPLE)) for start, end in spans]
        unlike: set[int] = set()
        for number, likeness in enumerate(self._likeness(text, samples, language).tolist(), 1):
            if likeness < ALIKE and self._are_law(text, samples[number : number + 2], language):
                unlike |= {number, number + 1}
        return [spans[number] for number in sorted(unlike)]

    def _are_law(self, text: str, samples: list[Span], language: str) -> bool:
        return not any(
            self._topic_test.lacks_signs_of_law(text[start:end], language) for start, end in samples
        )

    def _likeness(self, text: str, samples: list[Span], language: str) -> Floats:
        """The cosine between the first sample and each two later ones in a row, by weighted stems."""
        stems, offsets = self._stems.placed(text, language)
        of_samples = [stems[first:end] for first, end in offsets.searchsorted(samples).tolist()]
        present, columns = distinct(np.concatenate(of_samples), len(self._weights))
        columns += (np.arange(len(samples)) * len(present)).repeat(list(map(len, of_samples)))
        counts = np.bincount(columns, minlength=len(samples) * len(present)).astype(np.float32)
        counts = counts.reshape(len(samples), len(present))
        vectors = np.log1p(np.vstack([counts[0], counts[1:-1] + counts[2:]])) * self._weights[present]
        lengths = np.linalg.norm(vectors, axis=1)
        products = lengths[1:] * lengths[0]
        cosines = np.ones(len(products), np.float32)  # without rare words, nothing shows a difference
        np.divide(vectors[1:] @ vectors[0], products, out=cosines, where=products > 0)
        return cosines

    def _any_number(self, stem: str) -> int:
        return self._numbers.get(stem, len(self._numbers) + zlib.crc32(stem.encode()) % BUCKETS)


def spans_of(text: str, coverage: float) -> list[Span]:
    """None for a text of ordinary length. `coverage` is the share that the model reads of it as a whole."""
    if len(text) <= (LONG_IF_PARTLY_READ if coverage < PARTLY_READ else LONG):
        return []
    return _even_spans(text, min(len(text) // SHORTEST, MOST_STRETCHES))


def _even_spans(text: str, count: int) -> list[Span]:
    even = (len(text) * number // count for number in range(1, count))
    starts = [max(text.find("\n", start, start + LINE_END_WITHIN) + 1, start) for start in even]
    return [(start, min(end, start + LONGEST)) for start, end in pairwise([0, *starts, len(text)])]


def joint_coverage(length: int, whole: Features, spans: Sequence[Span], own: Sequence[Features]) -> float:
    """From each stretch's start to the next, what was read with the whole or alone, whichever is more."""
    borders = [0, *(start for start, _ in spans), length]
    within = np.array([np.diff(whole.passages.clip(*ends)).sum() for ends in pairwise(borders)])
    with_the_whole = within / max(within.sum(), 1) * whole.coverage * length
    alone = [0.0] + [(end - start) * text.coverage for (start, end), text in zip(spans, own, strict=True)]
    read = np.maximum(with_the_whole, alone).clip(max=np.diff(borders))
    return max(float(read.sum()) / length, whole.coverage)


def joint_scores(taxonomy: Taxonomy, whole: Scores, stretches: Scores, threshold: float) -> Scores:
    """(nodes,): those of the whole, raised where a label is confident over a good share of the text."""
    if len(stretches) < SCREENED_STRETCHES:  # the screen chose them, and any two are a third of the text
        lasting = _best_run(stretches, 2)
        threshold += MARGIN
    else:
        lasting = _lasting_scores(_on_other_subjects(taxonomy, whole, stretches, threshold))
    return np.maximum(whole, lasting * (lasting >= threshold))


def _on_other_subjects(taxonomy: Taxonomy, whole: Scores, stretches: Scores, threshold: float) -> Scores:
    """(stretches, nodes), 0 for those that go on with the main subject, whose other labels are asides."""
    top, *lower = taxonomy.levels
    goes_on = stretches[:, whole[top].argmax()] >= threshold
    if lower:  # two subjects may share their top label, as air and rail transport do
        narrower = lower[0].start + whole[lower[0]].argmax()
        if whole[narrower] >= threshold and np.count_nonzero(stretches[:, narrower] >= threshold) > 1:
            goes_on &= stretches[:, narrower] >= ABSENT
    others: Scores = stretches * ~goes_on[:, None]
    return others


def _lasting_scores(stretches: Scores) -> Scores:
    """(nodes,): the score that each label keeps over a good share of the stretches."""
    in_a_row = _best_run(stretches, max(math.ceil(IN_A_ROW * len(stretches)), SHORTEST_RUN))
    scattered = np.sort(stretches, axis=0)[-math.ceil(SCATTERED * len(stretches))]
    lasting: Scores = np.maximum(in_a_row, scattered)
    return lasting


def _best_run(stretches: Scores, length: int) -> Scores:
    """(nodes,): each label's best mean over so many stretches in a row."""
    best: Scores = sliding_window_view(stretches, length, axis=0).mean(axis=2).max(axis=0)
    return best
