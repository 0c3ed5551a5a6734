"""Measures how well scores rank the true labels, in percent."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from schemas.corpus import CorpusRow, LabelPath
from schemas.taxonomy import Taxonomy

RANKS_SEEN = 10  # a result ranks no more labels than this at a level, so no subscriber sees further


def labels_at(paths: Iterable[LabelPath], depth: int) -> set[LabelPath]:
    return {path[:depth] for path in paths if len(path) >= depth}


def r_precision(taxonomy: Taxonomy, scores: NDArray[Any], rows: Sequence[CorpusRow]) -> list[float]:
    """By level of the rows' labels: the share of a document's R true labels among its R best.

    `scores` is (rows, nodes). A true label that the taxonomy lacks is a miss.
    """
    deepest = max((len(path) for row in rows for path in row.labels), default=0)
    return [_r_precision_at(taxonomy, scores, rows, depth) for depth in range(1, deepest + 1)]


def _r_precision_at(taxonomy: Taxonomy, scores: NDArray[Any], rows: Sequence[CorpusRow], depth: int) -> float:
    if depth > len(taxonomy.levels):
        return 0.0
    level = taxonomy.levels[depth - 1]
    rankings = level.start + np.argsort(-scores[:, level], axis=1, kind="stable")[:, :RANKS_SEEN]
    shares = [
        sum(taxonomy.nodes[node].path in true for node in ranking[: len(true)]) / len(true)
        for row, ranking in zip(rows, rankings, strict=True)
        if (true := labels_at(row.labels, depth))
    ]
    return round(100 * sum(shares) / len(shares), 1)
