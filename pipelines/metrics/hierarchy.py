"""Metrics that know the taxonomy: hierarchical F1, and accuracy by how often a label was trained on."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

from numpy.typing import NDArray

from lexstream.pipelines.metrics.ranking import ScoreRows, best_paths
from lexstream.schemas.corpus import CorpusRow, LabelPath, with_ancestors
from lexstream.schemas.taxonomy import Taxonomy

FREQUENT_FROM = 10  # training documents
GROUPS = ("frequent", "few-shot", "zero-shot")


@dataclass
class HierarchicalScore:
    """In percent."""

    precision: float
    recall: float
    f1: float


@dataclass
class GroupScore:
    level: int  # from 1
    group: str  # one of GROUPS
    labels: int  # distinct true labels
    occurrences: int
    r_precision: float  # percent of the occurrences that are among their document's R best


def hierarchical_f1(predicted: Sequence[Iterable[LabelPath]], rows: Sequence[CorpusRow]) -> HierarchicalScore:
    """Micro-averaged over labels and their ancestors, so the wrong chapter of the right volume earns part."""
    pairs = [
        (with_ancestors(paths), with_ancestors(row.labels))
        for paths, row in zip(predicted, rows, strict=True)
    ]
    right = 100 * sum(len(chosen & true) for chosen, true in pairs)
    n_chosen = sum(len(chosen) for chosen, _ in pairs)
    n_true = sum(len(true) for _, true in pairs)
    return HierarchicalScore(
        precision=right / max(n_chosen, 1),
        recall=right / max(n_true, 1),
        f1=2 * right / max(n_chosen + n_true, 1),
    )


def by_frequency(
    taxonomy: Taxonomy, scores: ScoreRows, rows: Sequence[CorpusRow], training: Iterable[CorpusRow]
) -> list[GroupScore]:
    """Each level's frequent, few-shot and zero-shot labels, by their counts in `training`.

    A group that no row has a label of is left out.
    """
    seen = Counter(path for row in training for path in with_ancestors(row.labels))
    outcomes: dict[tuple[int, int], list[tuple[LabelPath, bool]]] = {}
    for row, row_scores in zip(rows, scores, strict=True):
        true = with_ancestors(row.labels)
        best = _r_best(taxonomy, row_scores, true)
        for path in true:
            group = 0 if seen[path] >= FREQUENT_FROM else 1 if seen[path] else 2
            outcomes.setdefault((len(path), group), []).append((path, path in best))
    return [_group_score(level, GROUPS[group], found) for (level, group), found in sorted(outcomes.items())]


def _r_best(taxonomy: Taxonomy, scores: NDArray[Any], true: set[LabelPath]) -> set[LabelPath]:
    wanted = Counter(map(len, true))
    return {path for depth, count in wanted.items() for path in best_paths(taxonomy, scores, depth, count)}


def _group_score(level: int, group: str, outcomes: list[tuple[LabelPath, bool]]) -> GroupScore:
    share = sum(found for _, found in outcomes) / len(outcomes)
    return GroupScore(level, group, len({path for path, _ in outcomes}), len(outcomes), 100 * share)
