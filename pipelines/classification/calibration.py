"""From any family's raw scores to probabilities that respect the hierarchy, a batch at a time."""

from collections.abc import Sequence

import numpy as np

from pipelines.models.base import Scores
from schemas.manifest import LevelCalibration
from schemas.taxonomy import Taxonomy

RAW_LIMIT = 30  # past certainty anyway, and keeps infinities out of sums


class Calibrator:
    def __init__(self, taxonomy: Taxonomy, levels: Sequence[LevelCalibration] = ()) -> None:
        self.levels = taxonomy.levels
        self.parents = np.array(taxonomy.parents)
        levels = levels or [LevelCalibration()] * len(self.levels)
        self.coefficients = np.array([list(level.model_dump().values()) for level in levels], np.float32)
        # Siblings are neighbours in the taxonomy's order, so one reduction finds every best child.
        self.families = [np.unique(self.parents[level], return_index=True) for level in self.levels]

    def probabilities(self, raw: Scores) -> Scores:
        """(documents, nodes). A label is at least as likely as any below it."""
        logits = np.hstack(
            [
                np.tensordot(coefficients[:-1], signals, axes=1) + coefficients[-1]
                for coefficients, signals in zip(self.coefficients, self.signals(raw), strict=True)
            ]
        )
        for depth in reversed(range(1, len(self.levels))):
            parents, best = self._best_children(logits, depth)
            logits[:, parents] = np.maximum(logits[:, parents], best)
        return np.asarray(np.exp(-np.logaddexp(0, -logits)), np.float32)

    def signals(self, raw: Scores) -> list[Scores]:
        """For each level (4, documents, its nodes), in the order of `LevelCalibration`'s fields.

        A label stands in for the parent or child that it lacks.
        """
        raw = raw.clip(-RAW_LIMIT, RAW_LIMIT)
        parent = np.where(self.parents >= 0, raw[:, self.parents], raw)
        child = raw.copy()
        for depth in range(1, len(self.levels)):
            parents, child[:, parents] = self._best_children(raw, depth)
        return [np.stack([raw[:, at], _lead(raw[:, at]), parent[:, at], child[:, at]]) for at in self.levels]

    def _best_children(self, scores: Scores, depth: int) -> tuple[list[int], Scores]:
        parents, first_children = self.families[depth]
        return parents.tolist(), np.maximum.reduceat(scores[:, self.levels[depth]], first_children, axis=1)


def _lead(scores: Scores) -> Scores:
    if scores.shape[1] == 1:
        return np.zeros_like(scores)
    top = np.partition(scores, -2, axis=1)
    second, best = top[:, -2:-1], top[:, -1:]
    return scores - np.where(scores == best, second, best)
