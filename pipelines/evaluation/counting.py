"""Precision, recall, F1 and confusions of decisions, against all of a document's labels."""

from collections import Counter
from collections.abc import Iterable, Sequence
from statistics import fmean

import numpy as np

from lexstream.pipelines.evaluation.figures import Accuracy, Averages, ClassFigures, Confusion
from lexstream.pipelines.metrics.ranking import labels_at
from lexstream.schemas.corpus import CorpusRow, LabelPath

MOST_CONFUSED = 200  # labels with a row and a column of their own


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
