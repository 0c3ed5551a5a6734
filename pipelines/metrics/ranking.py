"""Measures how well scores rank the true labels, and whether they mean what they say."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from schemas.corpus import CorpusRow, LabelPath
from schemas.taxonomy import Taxonomy

CALIBRATION_BINS = 10


def labels_at(paths: Iterable[LabelPath], depth: int) -> set[LabelPath]:
    return {path[:depth] for path in paths if len(path) >= depth}


def r_precision(taxonomy: Taxonomy, scores: NDArray[Any], rows: Sequence[CorpusRow]) -> list[float]:
    """By level of the rows' labels: the percentage of a document's R true labels among its R best.

    `scores` is (rows, nodes). A true label that the taxonomy lacks is a miss.
    """
    deepest = max((len(path) for row in rows for path in row.labels), default=0)
    return [_r_precision_at(taxonomy, scores, rows, depth) for depth in range(1, deepest + 1)]


def calibration_errors(
    taxonomy: Taxonomy, scores: NDArray[Any], given: Sequence[Sequence[LabelPath]], rows: Sequence[CorpusRow]
) -> list[float | None]:
    """By level: the expected gap between the scores of all labels given and how often they are right.

    A label's ancestors are given with it. A level at which none is given has no figure.
    """
    outcomes: list[list[tuple[float, bool]]] = [[] for _ in taxonomy.levels]
    for row, own, paths in zip(rows, scores, given, strict=True):
        true = taxonomy.implied(row.labels)
        for node in taxonomy.implied(paths):
            if labels_at(row.labels, depth := len(taxonomy.nodes[node].path)):
                outcomes[depth - 1].append((own[node], node in true))
    return [expected_gap(*np.transpose(level)) if level else None for level in outcomes]


def expected_gap(scores: NDArray[Any], right: NDArray[Any]) -> float:
    """Between scores and the share of them that are right, over bins of equal width."""
    bins = (scores * CALIBRATION_BINS).astype(int).clip(max=CALIBRATION_BINS - 1)
    return round(float(np.abs(np.bincount(bins, scores - right)).sum()) / len(scores), 3)


def _r_precision_at(taxonomy: Taxonomy, scores: NDArray[Any], rows: Sequence[CorpusRow], depth: int) -> float:
    if depth > len(taxonomy.levels):
        return 0.0
    level = taxonomy.levels[depth - 1]
    rankings = level.start + np.argsort(-scores[:, level], axis=1, kind="stable")
    shares = [
        sum(taxonomy.nodes[node].path in true for node in ranking[: len(true)]) / len(true)
        for row, ranking in zip(rows, rankings, strict=True)
        if (true := labels_at(row.labels, depth))
    ]
    return round(100 * sum(shares) / len(shares), 1)
