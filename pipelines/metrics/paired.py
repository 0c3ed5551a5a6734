"""How much better one model is than another on the same documents, and how sure that is."""

import math
from collections.abc import Sequence

import numpy as np
from pydantic import BaseModel

RESAMPLES = 4000
CONFIDENCE = 0.95  # of each bound
FULL_MARKS = 100.0


class Gain(BaseModel):
    """In points a document. The true gain lies above `at_least`, and likewise below `at_most`."""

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
