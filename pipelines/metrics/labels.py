"""How well the labels that were given match the true ones: F1, confusions, and accuracy by frequency."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from statistics import fmean
from typing import Any

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel

from lexstream.pipelines.metrics.ranking import ScoreRows, best_paths, labels_at
from lexstream.schemas.corpus import CorpusRow, LabelPath, with_ancestors
from lexstream.schemas.taxonomy import Taxonomy

MOST_CONFUSED = 200  # labels with a row and a column of their own
FREQUENT_FROM = 10  # training documents
GROUPS = ("frequent", "few-shot", "zero-shot")


class Accuracy(BaseModel):
    """How well given labels match the true ones, in percent."""

    precision: float
    recall: float
    f1: float


class Averages(BaseModel):
    """The accuracy of one level of the taxonomy."""

    level: int  # from 1
    micro: Accuracy
    macro: Accuracy


class ClassFigures(Accuracy):
    """The accuracy of one label."""

    path: LabelPath
    support: int  # documents that bear the label
    predicted: int  # documents that were given it


class Confusion(BaseModel):
    """Which top-level labels are mistaken for which.

    Rows are true and columns predicted; the last of each stands for no label.
    """

    labels: list[str]
    counts: list[list[float]]
    folded: int = 0  # so many rare labels share the last of `labels`, where there are too many to list


class RoutingFigures(BaseModel):
    """R-precision over a clustered model's classes."""

    true: float  # P(cluster) × P(class | cluster), as served
    perfect: float  # the mean of the specialists, each on the documents of its own cluster


class Tally:
    """Counts of one level. A document whose labels end above the level does not count there."""

    def __init__(self, depth: int) -> None:
        self.depth = depth
        self.true: Counter[LabelPath] = Counter()
        self.chosen: Counter[LabelPath] = Counter()
        self.right: Counter[LabelPath] = Counter()

    def add(self, row: CorpusRow, paths: Iterable[LabelPath]) -> None:
        if true := labels_at(row.labels, self.depth):
            chosen = labels_at(paths, self.depth)
            self.true.update(true)
            self.chosen.update(chosen)
            self.right.update(true & chosen)

    def classes(self) -> list[ClassFigures]:
        """Every label that was true or chosen."""
        return [
            ClassFigures(
                path=path,
                support=self.true[path],
                predicted=self.chosen[path],
                **_accuracy(self.right[path], self.chosen[path], self.true[path]).model_dump(),
            )
            for path in sorted(self.true | self.chosen)
        ]

    def averages(self) -> Averages:
        each = [figures.model_dump() for figures in self.classes()]
        macro = {name: round(fmean(one[name] for one in each), 2) for name in Accuracy.model_fields}
        micro = _accuracy(self.right.total(), self.chosen.total(), self.true.total())
        return Averages(level=self.depth, micro=micro, macro=Accuracy(**macro))


def tallies(rows: Sequence[CorpusRow]) -> list[Tally]:
    """An empty one for each level of the rows' labels."""
    return [Tally(depth + 1) for depth in range(max(len(path) for row in rows for path in row.labels))]


def _accuracy(right: int, chosen: int, true: int) -> Accuracy:
    return Accuracy(
        precision=round(100 * right / max(chosen, 1), 2),
        recall=round(100 * right / max(true, 1), 2),
        f1=round(200 * right / max(chosen + true, 1), 2),
    )


def confusion(rows: Sequence[CorpusRow], predicted: Sequence[Sequence[LabelPath]]) -> Confusion:
    """A missed label is shared among its document's wrong ones, so that a row adds up to its support."""
    pairs = [
        (labels_at(row.labels, 1), labels_at(paths, 1)) for row, paths in zip(rows, predicted, strict=True)
    ]
    support = Counter(path for true, _ in pairs for path in true)
    labels = sorted({path for true, chosen in pairs for path in true | chosen})
    listed = sorted(sorted(labels, key=lambda path: -support[path])[:MOST_CONFUSED])
    folded = len(labels) - len(listed)
    names = [path[0] for path in listed] + [f"{folded} other labels"] * bool(folded)
    places = dict.fromkeys(labels, len(listed)) | {path: place for place, path in enumerate(listed)}
    counts = np.zeros((len(names) + 1, len(names) + 1))
    for true, chosen in pairs:
        right, missed, wrong = (
            [places[p] for p in paths] for paths in (true & chosen, true - chosen, chosen - true)
        )
        np.add.at(counts, (right, right), 1)
        if missed:
            np.add.at(counts, np.ix_(missed, wrong or [-1]), 1 / max(len(wrong), 1))
        else:
            np.add.at(counts[-1], wrong, 1)
    return Confusion(labels=names, counts=counts.round(2).tolist(), folded=folded)


@dataclass
class GroupScore:
    """The accuracy on the labels of one level that were trained on about equally often."""

    level: int  # from 1
    group: str  # one of GROUPS
    labels: int  # distinct true labels
    occurrences: int
    r_precision: float  # percent of the occurrences that are among their document's R best


def hierarchical_f1(predicted: Sequence[Iterable[LabelPath]], rows: Sequence[CorpusRow]) -> Accuracy:
    """Micro-averaged over labels and their ancestors, so the wrong chapter of the right volume earns part."""
    pairs = [
        (with_ancestors(paths), with_ancestors(row.labels))
        for paths, row in zip(predicted, rows, strict=True)
    ]
    right = 100 * sum(len(chosen & true) for chosen, true in pairs)
    n_chosen = sum(len(chosen) for chosen, _ in pairs)
    n_true = sum(len(true) for _, true in pairs)
    return Accuracy(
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
