"""Fits the calibration of each level: a logistic regression on validation rows."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import minimize
from scipy.special import expit

from pipelines.classification.calibration import Calibrator
from pipelines.metrics.ranking import expected_gap
from pipelines.models.base import Scores
from schemas.corpus import CorpusRow
from schemas.manifest import LevelCalibration
from schemas.taxonomy import Taxonomy

# A pull towards the raw scores: it decides where rows are few or all right, and fades as they grow.
PRIOR_WEIGHT = 5.0
# No signal may count against a label, so a poor validation set can flatten a ranking but never reverse it.
BOUNDS = [(0.01, None), (0, None), (0, None), (0, None), (None, None)]


def fit_calibration(taxonomy: Taxonomy, raw: Scores, rows: Sequence[CorpusRow]) -> list[LevelCalibration]:
    truth = taxonomy.truth([row.labels for row in rows])
    return [
        _fit_level(signals.reshape(len(signals), -1), truth[:, level].ravel())
        for level, signals in zip(taxonomy.levels, Calibrator(taxonomy).signals(raw), strict=True)
    ]


def calibration_error(taxonomy: Taxonomy, scores: Scores, rows: Sequence[CorpusRow]) -> float:
    """Expected calibration error of each row's best top-level label."""
    best = scores[:, taxonomy.levels[0]].argmax(axis=1)
    at = np.arange(len(rows)), best
    return expected_gap(scores[at], taxonomy.truth([row.labels for row in rows])[at])


def _fit_level(signals: Scores, truth: NDArray[np.bool_]) -> LevelCalibration:
    prior = np.array(list(LevelCalibration().model_dump().values()))
    inputs = np.vstack([signals, np.ones(len(truth))])

    def loss_and_gradient(coefficients: NDArray[np.float64]) -> tuple[float, NDArray[np.float64]]:
        logits, drift = coefficients @ inputs, coefficients - prior
        loss = np.logaddexp(0, logits).sum() - logits[truth].sum() + PRIOR_WEIGHT / 2 * drift @ drift
        return loss, inputs @ (expit(logits) - truth) + PRIOR_WEIGHT * drift

    fitted = minimize(loss_and_gradient, prior, jac=True, bounds=BOUNDS, method="L-BFGS-B").x
    return LevelCalibration(**dict(zip(LevelCalibration.model_fields, fitted.round(4).tolist(), strict=True)))
