"""A model's scores and decisions for a whole corpus, in memory that does not grow with its labels."""

from collections.abc import Iterator, Sequence

import numpy as np
from numpy.typing import NDArray

from lexstream.pipelines.classification.classifier import ROWS_AT_ONCE, Classifier
from lexstream.pipelines.metrics.ranking import best_places
from lexstream.pipelines.models.base import Scores
from lexstream.schemas.corpus import CorpusRow, LabelPath

KEPT_PER_LEVEL = 100  # beyond as many as a row has labels


class ScoredRows:
    """Keeps each row's best scores, and those of the labels that it is given."""

    def __init__(self, classifier: Classifier, rows: Sequence[CorpusRow]) -> None:
        self.taxonomy = taxonomy = classifier.taxonomy
        self.given: list[list[LabelPath]] = []
        self._kept: list[tuple[NDArray[np.intp], Scores]] = []
        for start in range(0, len(rows), ROWS_AT_ONCE):
            batch = rows[start : start + ROWS_AT_ONCE]
            scores, chosen = classifier.label_rows(batch)
            for row, own, choices in zip(batch, scores, chosen, strict=True):
                self.given.append([taxonomy.nodes[node].path for node in choices])
                count = len(row.labels) + KEPT_PER_LEVEL
                best = (level.start + best_places(own[level], count) for level in taxonomy.levels)
                nodes = np.concatenate([np.array(taxonomy.implied(self.given[-1]), np.intp), *best])
                self._kept.append((nodes, own[nodes]))

    def __getitem__(self, number: int) -> Scores:
        """(nodes,), with -1 for the scores that were not kept."""
        scores = np.full(len(self.taxonomy.nodes), -1, np.float32)
        nodes, kept = self._kept[number]
        scores[nodes] = kept
        return scores

    def __iter__(self) -> Iterator[Scores]:
        return map(self.__getitem__, range(len(self._kept)))
