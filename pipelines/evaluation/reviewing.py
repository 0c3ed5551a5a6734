"""What reviewing the most doubtful decisions would gain."""

from collections.abc import Iterable, Sequence

import numpy as np
from numpy.typing import NDArray

from lexstream.pipelines.classification.review import error_chances, highest_unflagged
from lexstream.pipelines.evaluation.figures import GoalOutcome, ReviewFigures, ReviewOutcome
from lexstream.pipelines.metrics.ranking import labels_at
from lexstream.pipelines.models.base import Scores
from lexstream.pipelines.models.bundle import Bundle
from lexstream.schemas.corpus import CorpusRow, LabelPath
from lexstream.schemas.options import ResultOptions

CURVE_STEPS = 20
GOALS = [
    *(ResultOptions(review_share=share) for share in (0.05, 0.1, 0.2, 0.3, 0.5)),
    *(ResultOptions(review_target=target) for target in (0.8, 0.9, 0.95, 0.98)),
]


def review_figures(
    bundle: Bundle, scores: Iterable[Scores], given: Sequence[Sequence[LabelPath]], rows: Sequence[CorpusRow]
) -> ReviewFigures | None:
    """None for a model that has no estimate of its errors."""
    if (estimate := bundle.manifest.review) is None:
        return None
    top, threshold = bundle.manifest.taxonomy.levels[0], bundle.recipe.label_threshold
    chances = np.concatenate(
        [error_chances(estimate.coefficients, own[None, top].clip(min=0), threshold) for own in scores]
    )
    wrong = np.array(
        [labels_at(paths, 1) != labels_at(row.labels, 1) for paths, row in zip(given, rows, strict=True)]
    )
    places = np.argsort(np.argsort(-chances, kind="stable"))
    counts = dict.fromkeys(len(rows) * step // CURVE_STEPS for step in range(CURVE_STEPS))
    return ReviewFigures(
        wrong=int(wrong.sum()),
        curve=[_outcome(places < count, wrong) for count in counts],
        goals=[
            GoalOutcome(goal=goal, **vars(_outcome(chances > highest_unflagged(estimate, goal), wrong)))
            for goal in GOALS
        ],
    )


def _outcome(flagged: NDArray[np.bool_], wrong: NDArray[np.bool_]) -> ReviewOutcome:
    return ReviewOutcome(
        flagged=_percent(flagged) or 0, caught=_percent(flagged[wrong]), right=_percent(~wrong[~flagged])
    )


def _percent(hits: NDArray[np.bool_]) -> float | None:
    return round(100 * float(hits.mean()), 1) if len(hits) else None
