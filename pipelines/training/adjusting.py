"""Learns from many decisions what no rule captures: how far the model's scores are off on texts like theirs.

One ridge regression predicts every label's error from the wording. Ordinary documents take part with an
error of 0, so that texts unlike any decided one keep their scores.
"""

from typing import NamedTuple

import numpy as np
from scipy.linalg import lapack
from scipy.sparse import coo_array, csc_array, csr_array, hstack

from lexstream.pipelines.models.base import Floats, Scores
from lexstream.pipelines.models.house_rules import OPENING, PAIRS, SCORES
from lexstream.pipelines.text.stems import Integers
from lexstream.pipelines.text.windows import spread
from lexstream.pipelines.training.lessons import Lessons

MOST_ANCHORS = 1_000  # ordinary documents
MOST_LABELS = 800
MOST_WEIGHTS = 400_000
LEAST_ERROR = 0.1  # of a label, summed over the lessons
RIDGE = 0.2
OPENING_WEIGHT = PAIR_WEIGHT = 0.5
AT_ONCE = 200  # rows or labels


class Adjustment(NamedTuple):
    """What is to be added to the scores of some labels."""

    nodes: Integers
    weights: coo_array  # (terms, nodes)
    rarities: Floats  # (terms,)
    amounts: Floats  # (lessons and own documents, nodes); a lesson's is learnt without its act

    def scaled(self, factor: float) -> "Adjustment":
        return self._replace(weights=self.weights * factor, amounts=self.amounts * factor)

    @classmethod
    def none(cls, rows: int) -> "Adjustment":
        weights = coo_array((SCORES, 0), dtype=np.float32)
        return cls(
            np.zeros(0, np.int64), weights, np.zeros(SCORES, np.float32), np.zeros((rows, 0), np.float32)
        )


def fit_adjustment(lessons: Lessons, scores: Scores) -> Adjustment:
    """`scores` are the lessons', after the rules."""
    errors = lessons.signed - scores
    sizes = np.square(errors).sum(axis=0)
    nodes = np.argsort(-sizes, kind="stable")[: min(MOST_LABELS, np.count_nonzero(sizes >= LEAST_ERROR))]
    if not len(nodes):
        return Adjustment.none(lessons.own.stop)
    count, ordinary = len(lessons), len(lessons.sample) - len(lessons)
    rows = np.append(np.arange(count), count + np.array(spread(ordinary, MOST_ANCHORS), np.int64))
    wording = lessons.sample.matrix[:, :SCORES]
    rarities = _rarities(wording[rows])
    vectors = _unit(wording.multiply(rarities).tocsr())
    inverse = _inverse_kernel(vectors[rows])
    duals = inverse[:, :count] @ errors[:, nodes]
    weights = _strongest(vectors[rows], duals)
    amounts = (vectors[: lessons.own.stop] @ weights).toarray()
    for group in range(lessons.groups.max() + 1):  # exactly what a fit without the group would give
        own = np.flatnonzero(lessons.groups == group)
        amounts[own] = errors[np.ix_(own, nodes)] - np.linalg.solve(inverse[np.ix_(own, own)], duals[own])
    return Adjustment(nodes, coo_array(weights.multiply(rarities[:, None])), rarities, amounts)


def _rarities(wording: csr_array) -> Floats:
    counts = wording.sum(axis=0)
    rarities: Floats = ((1 + np.log(wording.shape[0] / counts.clip(min=1))) * (counts > 0)).astype(np.float32)
    rarities[OPENING:PAIRS] *= OPENING_WEIGHT
    rarities[PAIRS:] *= PAIR_WEIGHT
    return rarities


def _unit(vectors: csr_array) -> csr_array:
    lengths = np.sqrt(vectors.power(2).sum(axis=1))
    return vectors.multiply(1 / lengths.clip(min=1e-6)[:, None]).tocsr()


def _inverse_kernel(vectors: csr_array) -> Floats:
    count, columns = vectors.shape[0], vectors.T.tocsr()
    kernel = np.vstack(
        [(vectors[start : start + AT_ONCE] @ columns).toarray() for start in range(0, count, AT_ONCE)]
    )
    kernel[np.diag_indices(count)] += RIDGE
    upper, _ = lapack.spotri(lapack.spotrf(kernel, overwrite_a=True)[0], overwrite_c=True)
    inverse: Floats = upper + np.triu(upper, 1).T
    return inverse


def _strongest(vectors: csr_array, duals: Floats) -> csc_array:
    """(terms, labels), with an equal number of weights for each label."""
    used = np.unique(vectors.indices)
    columns, kept = vectors[:, used].T.tocsr(), min(MOST_WEIGHTS // duals.shape[1], len(used))
    parts = []
    for batch in np.split(duals.T, range(AT_ONCE, duals.shape[1], AT_ONCE)):
        weights = (columns @ batch.T).T
        best = np.argpartition(-np.abs(weights), kept - 1, axis=1)[:, :kept]
        values, starts = np.take_along_axis(weights, best, axis=1), kept * np.arange(len(batch) + 1)
        parts.append(csc_array((values.ravel(), used[best].ravel(), starts), shape=(SCORES, len(batch))))
    return hstack(parts, format="csc")
