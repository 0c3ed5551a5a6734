"""How well scores rank the true labels, whether they mean what they say, and which model is better."""

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from statistics import fmean
from typing import Any

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel

from lexstream.schemas.corpus import CorpusRow, LabelPath
from lexstream.schemas.taxonomy import Taxonomy

CALIBRATION_BINS = 10
CUTS = (1, 3, 5, 10)  # the k of precision and nDCG at k

ScoreRows = Iterable[NDArray[Any]]  # (nodes,) for each row: a matrix, or what need not be held at once
RESAMPLES = 4000
CONFIDENCE = 0.95  # of each bound
FULL_MARKS = 100.0


@dataclass
class RankingScore:
    """How good one level's k best labels are, in percent, by k."""

    level: int  # from 1
    precision_at: dict[int, float]
    ndcg_at: dict[int, float]


def labels_at(paths: Iterable[LabelPath], depth: int) -> set[LabelPath]:
    return {path[:depth] for path in paths if len(path) >= depth}


def r_precision(taxonomy: Taxonomy, scores: ScoreRows, rows: Sequence[CorpusRow]) -> list[float]:
    """By level of the rows' labels: the percentage of a document's R true labels among its R best.

    A true label that the taxonomy lacks is a miss.
    """
    levels = _hits(taxonomy, scores, rows)
    return [_percent(sum(hits[:true]) / true for hits, true in level) for level in levels]


def ranking_scores(taxonomy: Taxonomy, scores: ScoreRows, rows: Sequence[CorpusRow]) -> list[RankingScore]:
    """By level: the share of the k best labels that are true, and their nDCG."""
    found = []
    for depth, level in enumerate(_hits(taxonomy, scores, rows), 1):
        precision = {k: _percent(sum(hits[:k]) / k for hits, _ in level) for k in CUTS}
        ndcg = {
            k: _percent(_gain(hits[:k]) / _gain([True] * min(true, k)) for hits, true in level) for k in CUTS
        }
        found.append(RankingScore(depth, precision, ndcg))
    return found


def calibration_errors(
    taxonomy: Taxonomy, scores: ScoreRows, given: Sequence[Sequence[LabelPath]], rows: Sequence[CorpusRow]
) -> list[float | None]:
    """By level: the expected gap between the scores of all labels given and how often they are right.

    A label's ancestors are given with it. A level at which none is given has no figure.
    """
    outcomes: list[list[tuple[float, bool]]] = [[] for _ in taxonomy.levels]
    for row, own, paths in zip(rows, scores, given, strict=True):
        true = taxonomy.implied(row.labels)
        for node in taxonomy.implied(paths):
            depth = len(taxonomy.nodes[node].path)
            if labels_at(row.labels, depth):
                outcomes[depth - 1].append((own[node], node in true))
    return [expected_gap(*np.transpose(level)) if level else None for level in outcomes]


def expected_gap(scores: NDArray[Any], right: NDArray[Any]) -> float:
    """Between scores and the share of them that are right, over bins of equal width."""
    bins = (scores * CALIBRATION_BINS).astype(int).clip(max=CALIBRATION_BINS - 1)
    return round(float(np.abs(np.bincount(bins, scores - right)).sum()) / len(scores), 3)


def best_paths(taxonomy: Taxonomy, scores: NDArray[Any], depth: int, count: int) -> list[LabelPath]:
    """One row's best labels at a level, best first."""
    if depth > len(taxonomy.levels):
        return []
    level = taxonomy.levels[depth - 1]
    return [taxonomy.nodes[level.start + place].path for place in best_places(scores[level], count)]


def best_places(scores: NDArray[Any], count: int) -> NDArray[np.intp]:
    """As the start of a stable sort, best first, without sorting thousands of labels."""
    least = np.partition(scores, -count)[-count] if 0 < count < len(scores) else -np.inf
    places = np.flatnonzero(scores >= least)
    return places[np.argsort(-scores[places], kind="stable")[:count]]


def _hits(
    taxonomy: Taxonomy, scores: ScoreRows, rows: Sequence[CorpusRow]
) -> list[list[tuple[list[bool], int]]]:
    """By level, for each row labelled that deep: which of its best labels are true, and how many it has."""
    deepest = max((len(path) for row in rows for path in row.labels), default=0)
    levels: list[list[tuple[list[bool], int]]] = [[] for _ in range(deepest)]
    for row, own in zip(rows, scores, strict=True):
        for depth, level in enumerate(levels, 1):
            if true := labels_at(row.labels, depth):
                best = best_paths(taxonomy, own, depth, max(len(true), *CUTS))
                level.append(([path in true for path in best], len(true)))
    return levels


def _gain(hits: list[bool]) -> float:
    return sum(hit / math.log2(rank + 1) for rank, hit in enumerate(hits, 1))


def _percent(shares: Iterator[float]) -> float:
    return round(100 * fmean(shares), 1)


class Gain(BaseModel):
    """One model's lead over another.

    In points a document. The true gain lies above `at_least`, and likewise below `at_most`.
    """

    points: float
    at_least: float
    at_most: float
    better: int  # documents
    worse: int


def paired_gain(differences: Sequence[float]) -> Gain:
    """A bootstrap over each document's difference in points, from -100 to 100. It is seeded.

    A plain bootstrap is certain of a few documents that happen to agree. So each bound is taken as if one
    more document had gone wholly the other way, which matters for ten documents and not for a thousand.
    """
    values, counts = np.unique(np.round(differences, 1), return_counts=True)
    # Dirichlet weights stand in for drawing with replacement, and equal documents can share one.
    weights = np.random.default_rng(0).dirichlet([*counts, 1], RESAMPLES)
    seen, unseen = weights[:, :-1] @ values, weights[:, -1] * FULL_MARKS
    return Gain(
        points=round(float(np.average(values, weights=counts)), 2),
        at_least=round(float(np.quantile(seen - unseen, 1 - CONFIDENCE)), 2),
        at_most=round(float(np.quantile(seen + unseen, CONFIDENCE)), 2),
        better=int(counts[values > 0].sum()),
        worse=int(counts[values < 0].sum()),
    )


def chance_of_losses(lost: int, won: int) -> float:
    """The sign test: how often equal models would split the documents on which they differ so badly."""
    splits: int = 2 ** (lost + won)
    return sum(math.comb(lost + won, wins) for wins in range(won + 1)) / splits
