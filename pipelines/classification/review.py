"""Estimates the chance that a decision is wrong, and says from which chance on it needs review.

A decision is wrong if it has a top-level label too many or too few.
"""

import math
from collections.abc import Iterator
from itertools import repeat

import numpy as np
from numpy.typing import NDArray

from lexstream.pipelines.models.base import Scores
from lexstream.schemas.manifest import Manifest, ReviewEstimate, ReviewPoint
from lexstream.schemas.options import ResultOptions

DEFAULT_GOAL = ResultOptions(review_target=0.95, review_share=0.2)
STANDARD_ERRORS = 1.645  # of margin, for a one-sided bound at 95% confidence
NEAREST = 1e-5  # to a certainty


def given_labels(top_scores: Scores, threshold: float) -> NDArray[np.bool_]:
    """(documents, top-level labels): those that a decision has."""
    given = top_scores >= threshold
    given[np.arange(len(given)), top_scores.argmax(axis=1)] = True
    return given


def signals(top_scores: Scores, threshold: float) -> NDArray[np.float64]:
    """(3, documents): the log-odds of an error if labels were independent, those of the best label, and 1."""
    scores = top_scores.astype(np.float64)
    all_right = np.where(given_labels(top_scores, threshold), scores, 1 - scores).prod(axis=1)
    wrong = 1 - np.stack([all_right, scores.max(axis=1)]).clip(NEAREST, 1 - NEAREST)
    return np.vstack([np.log(wrong / (1 - wrong)), np.ones(len(scores))])


def error_chances(coefficients: tuple[float, ...], top_scores: Scores, threshold: float) -> list[float]:
    logits = np.array(coefficients) @ signals(top_scores, threshold)
    chances: list[float] = np.exp(-np.logaddexp(0, -logits)).round(4).tolist()
    return chances


def highest_unflagged(estimate: ReviewEstimate, asked: ResultOptions | None = None) -> float:
    """The chance of error above which to flag: as few as meet the target, and no more than the share.

    A target that was asked for is a promise, and gets a margin. The default one is only an aim.
    """
    goal = asked or DEFAULT_GOAL
    allowed = [
        point for point in estimate.curve if goal.review_share is None or point.flagged <= goal.review_share
    ]
    target = np.inf if goal.review_target is None else goal.review_target
    rights = (_surely_right(point, estimate.rows) if asked else point.expected_right for point in allowed)
    enough = (point for point, right in zip(allowed, rights, strict=True) if right >= target)
    fallback = allowed[-1].threshold if goal.review_share not in (None, 1) else -1.0  # -1 flags all
    return next((point.threshold for point in enough), fallback)


def _surely_right(point: ReviewPoint, rows: int) -> float:
    """The estimate overrates the surest decisions, so the rows' own labels must bear it out too."""
    variance = point.expected_right * (1 - point.expected_right) / max(rows * (1 - point.flagged), 1)
    return min(point.expected_right - STANDARD_ERRORS * math.sqrt(variance), point.right)


def doubts(manifest: Manifest, scores: Scores, threshold: float) -> Iterator[tuple[float | None, bool]]:
    """For each document its chance of error, if the model estimates it, and whether that is high."""
    if manifest.review is None:
        return repeat((None, False))
    chances = error_chances(manifest.review.coefficients, scores[:, manifest.taxonomy.levels[0]], threshold)
    highest = highest_unflagged(manifest.review)
    return ((chance, chance > highest) for chance in chances)
