"""From any family's raw scores to probabilities that respect the hierarchy, a batch at a time."""

import math
from collections.abc import Sequence

import numpy as np

from lexstream.pipelines.models.base import Floats, Scores
from lexstream.schemas.manifest import CalibrationShift, LevelCalibration
from lexstream.schemas.taxonomy import Taxonomy

RAW_LIMIT = 30  # past certainty anyway, and keeps infinities out of sums
SHORT, LONG = 300, 8_000  # characters: a title, and an act whose further text changes little
NEAREST = 1e-7  # to a certainty
LEAST = np.array([0.01, 0, 0, 0, -np.inf], np.float32)  # no signal may count against a label


class Calibrator:
    """Turns one model's raw scores into probabilities."""

    def __init__(
        self,
        taxonomy: Taxonomy,
        levels: Sequence[LevelCalibration] = (),
        shifts: Sequence[CalibrationShift] = (),
    ) -> None:
        self.levels, self.shifts = taxonomy.levels, shifts
        self.parents = np.array(taxonomy.parents)
        tables = [levels or [LevelCalibration()] * len(self.levels), *(shift.levels for shift in shifts)]
        fields = np.array(
            [[list(level.model_dump().values()) for level in table] for table in tables], np.float32
        )
        self.coefficients, self.dampings = fields[..., :-1], fields[..., -1]
        # Siblings are neighbours in the taxonomy's order, so one reduction finds every best child.
        self.families = [np.unique(self.parents[level], return_index=True) for level in self.levels]

    def context(self, characters: int, language: str) -> Floats:
        """How far each shift applies to a text, from 0 to 1."""
        length = math.log(min(max(characters, SHORT), LONG) / SHORT, LONG / SHORT)
        return np.array([language in s.languages if s.languages else length for s in self.shifts], np.float32)

    def probabilities(self, raw: Scores, contexts: Sequence[Floats] = ()) -> Scores:
        """(documents, nodes). A label is at least as likely as any below it."""
        base, logits = self.coefficients[0], np.empty_like(raw)
        shares = np.array(contexts) if len(contexts) else np.zeros((len(raw), len(self.shifts)), np.float32)
        weights = np.maximum(base + np.einsum("dk,kls->dls", shares, self.coefficients[1:]), LEAST)
        slopes = np.exp(-self.dampings[0] - shares @ self.dampings[1:])
        for depth, (level, signals) in enumerate(zip(self.levels, self.signals(raw), strict=True)):
            own = np.einsum("ds,sdn->dn", weights[:, depth, :-1], signals) + weights[:, depth, -1:]
            logits[:, level] = np.where(own > 0, own * slopes[:, depth, None], own)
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
        return [np.array([raw[:, at], _lead(raw[:, at]), parent[:, at], child[:, at]]) for at in self.levels]

    def _best_children(self, scores: Scores, depth: int) -> tuple[np.ndarray, Scores]:
        parents, first_children = self.families[depth]
        return parents, np.maximum.reduceat(scores[:, self.levels[depth]], first_children, axis=1)


def log_odds_of(chances: Floats) -> Scores:
    chances = chances.clip(NEAREST**2, 1 - NEAREST)
    return np.asarray(np.log(chances) - np.log1p(-chances), np.float32)


def _lead(scores: Scores) -> Scores:
    if scores.shape[1] == 1:
        return np.zeros_like(scores)
    top = np.partition(scores, -2, axis=1)
    second, best = top[:, -2:-1], top[:, -1:]
    return scores - np.where(scores == best, second, best)
