"""Fits a bundle's calibration and its review estimate: logistic regressions on validation rows."""

from collections import Counter, defaultdict
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import minimize
from scipy.special import expit

from pipelines.classification import review
from pipelines.classification.calibration import LEAST, Calibrator
from pipelines.classification.classifier import ROWS_AT_ONCE, raw_scores
from pipelines.metrics.ranking import expected_gap, labels_at, r_precision
from pipelines.models.base import Scores
from pipelines.models.bundle import Bundle
from pipelines.text.windows import spread
from schemas.corpus import CorpusRow
from schemas.manifest import CalibrationShift, LevelCalibration, ReviewEstimate, ReviewPoint
from schemas.taxonomy import Taxonomy

Numbers = NDArray[np.float64]

MOST_ROWS = 2_000  # ample for some fifteen numbers a level
MOST_SCORES = 8_000_000  # rows times labels, which are held at once
WHOLE_FROM = 1_500  # characters; a shorter text is a title or an excerpt
LABELS_A_ROW = 100  # the best of a level; the rest are wrong beyond doubt
FEWEST_ROWS = 30  # for a shift, or for the review estimate
# A pull towards changing nothing: it decides where rows are few or all right, and fades as they grow.
PRIOR_WEIGHT = 5.0
CURVE_STEPS = 100


def calibrate(bundle: Bundle, validation: Sequence[CorpusRow]) -> None:
    """Adds the calibration, the review estimate and the figures that they lead to, to the manifest."""
    manifest, taxonomy = bundle.manifest, bundle.manifest.taxonomy
    budget = min(MOST_ROWS, MOST_SCORES // len(taxonomy.nodes))
    if not (rows := _sample([row for row in validation if row.language in manifest.languages], budget)):
        return
    scores = raw_scores(bundle, rows)
    manifest.calibration, manifest.calibration_shifts = fit_calibration(
        taxonomy, scores, rows, manifest.languages
    )
    calibrator = Calibrator(taxonomy, manifest.calibration, manifest.calibration_shifts)
    for batch in _batches(rows):
        contexts = [calibrator.context(len(row.full_text), row.language) for row in rows[batch]]
        scores[batch] = calibrator.probabilities(scores[batch], contexts)
    manifest.review = fit_review(taxonomy, scores, rows, bundle.recipe.label_threshold)
    manifest.metrics["validation_r_precision"] = [*r_precision(taxonomy, scores, rows)]
    manifest.metrics["validation_calibration_error"] = calibration_error(taxonomy, scores, rows)


def fit_calibration(
    taxonomy: Taxonomy, raw: Scores, rows: Sequence[CorpusRow], languages: Sequence[str] = ()
) -> tuple[list[LevelCalibration], list[CalibrationShift]]:
    """`languages` are the model's. Those without rows are taken to behave as the other foreign ones do."""
    unfitted = [LevelCalibration()] * len(taxonomy.levels)
    shifts = [CalibrationShift(languages=group, levels=unfitted) for group in _shifts_for(rows, languages)]
    prior = np.zeros((1 + len(shifts), len(LEAST)))
    prior[0] = list(LevelCalibration().model_dump().values())
    least = np.append(LEAST, np.full(prior[1:].size, -np.inf))
    fitted = [
        _fit(inputs, truth, prior.ravel(), least).reshape(prior.shape)
        for inputs, truth in _examples(Calibrator(taxonomy, unfitted, shifts), taxonomy, raw, rows)
    ]
    base, *tables = (
        [LevelCalibration(**dict(zip(LevelCalibration.model_fields, level, strict=True))) for level in table]
        for table in np.swapaxes(fitted, 0, 1).tolist()
    )
    return base, [
        shift.model_copy(update={"levels": table}) for shift, table in zip(shifts, tables, strict=True)
    ]


def fit_review(
    taxonomy: Taxonomy, scores: Scores, rows: Sequence[CorpusRow], threshold: float
) -> ReviewEstimate | None:
    """On whole documents where there are enough, since a share to review is meant of those."""
    whole = [number for number, row in enumerate(rows) if len(row.full_text) >= WHOLE_FROM]
    chosen = whole if len(whole) >= FEWEST_ROWS else list(range(len(rows)))
    if len(chosen) < FEWEST_ROWS:
        return None
    top = scores[chosen, taxonomy.levels[0]]
    given = (
        {taxonomy.nodes[n].path for n in np.flatnonzero(own)} for own in review.given_labels(top, threshold)
    )
    wrong = np.array([paths != labels_at(rows[n].labels, 1) for paths, n in zip(given, chosen, strict=True)])
    fitted = _fit(review.signals(top, threshold), wrong, np.array([1.0, 0, 0]), np.array([0.01, 0, -np.inf]))
    coefficients = tuple(fitted.tolist())
    chances = np.array(review.error_chances(coefficients, top, threshold))
    limits = np.quantile(chances, np.arange(CURVE_STEPS - 1, 0, -1) / CURVE_STEPS, method="higher")
    curve = [_point(limit, chances, wrong) for limit in dict.fromkeys([1.0, *limits.tolist()])]
    return ReviewEstimate(coefficients=coefficients, curve=curve)


def calibration_error(taxonomy: Taxonomy, scores: Scores, rows: Sequence[CorpusRow]) -> float:
    """Expected calibration error of each row's best top-level label."""
    top = scores[:, taxonomy.levels[0]]
    best = (taxonomy.nodes[node].path for node in top.argmax(axis=1))
    right = [path in labels_at(row.labels, 1) for path, row in zip(best, rows, strict=True)]
    return expected_gap(top.max(axis=1), np.array(right))


def _sample(rows: list[CorpusRow], budget: int) -> list[CorpusRow]:
    """Each language and length gets an equal part of the budget, so that titles cannot crowd out acts."""
    groups = defaultdict(list)
    for row in rows:
        groups[row.language, len(row.full_text) >= WHOLE_FROM].append(row)
    sample: list[CorpusRow] = []
    for done, group in enumerate(sorted(groups.values(), key=len)):
        sample += [group[n] for n in spread(len(group), (budget - len(sample)) // (len(groups) - done))]
    return sample


def _shifts_for(rows: Sequence[CorpusRow], languages: Sequence[str]) -> list[list[str]]:
    """The languages of each shift that the rows can tell. The one by length has none."""
    whole = sum(len(row.full_text) >= WHOLE_FROM for row in rows)
    (main, count), *others = Counter(row.language for row in rows).most_common()
    shifts: list[list[str]] = [[]] if min(whole, len(rows) - whole) >= FEWEST_ROWS else []
    if len(rows) - count >= FEWEST_ROWS:
        shifts.append(sorted({*languages, *dict(others)} - {main}))
    return shifts + [[language] for language, own in others if own >= FEWEST_ROWS and len(others) > 1]


def _examples(
    calibrator: Calibrator, taxonomy: Taxonomy, raw: Scores, rows: Sequence[CorpusRow]
) -> list[tuple[Numbers, NDArray[np.bool_]]]:
    """By level: (coefficients, examples) and which are right. A row whose labels end above it has none."""
    inputs: list[list[Numbers]] = [
        [np.zeros((calibrator.coefficients[:, 0].size, 0))] for _ in taxonomy.levels
    ]
    truth: list[list[bool]] = [[] for _ in taxonomy.levels]
    for batch in _batches(rows):
        by_level = calibrator.signals(raw[batch])
        for number, row in enumerate(rows[batch]):
            context = np.append(1, calibrator.context(len(row.full_text), row.language))
            true = taxonomy.implied(row.labels)
            for depth, signals in enumerate(by_level[: max(map(len, row.labels))]):
                best = np.argsort(-signals[0, number])[:LABELS_A_ROW]
                inputs[depth].append(
                    np.kron(context[:, None], np.vstack([signals[:, number, best], np.ones(len(best))]))
                )
                truth[depth] += np.isin(taxonomy.levels[depth].start + best, true).tolist()
    return [(np.hstack(parts), np.array(right, bool)) for parts, right in zip(inputs, truth, strict=True)]


def _batches(rows: Sequence[CorpusRow]) -> list[slice]:
    return [slice(start, start + ROWS_AT_ONCE) for start in range(0, len(rows), ROWS_AT_ONCE)]


def _point(threshold: float, chances: Numbers, wrong: NDArray[np.bool_]) -> ReviewPoint:
    left = chances <= threshold
    flagged, expected, right = (1 - np.array([left.mean(), chances[left].mean(), wrong[left].mean()])).round(
        4
    )
    return ReviewPoint(threshold=threshold, flagged=flagged, expected_right=expected, right=right)


def _fit(inputs: Numbers, truth: NDArray[np.bool_], prior: Numbers, least: Numbers) -> Numbers:
    """With `least` at 0, a poor validation set can flatten a ranking but never reverse it."""

    def loss_and_gradient(coefficients: Numbers) -> tuple[float, Numbers]:
        logits, drift = coefficients @ inputs, coefficients - prior
        loss = np.logaddexp(0, logits).sum() - logits[truth].sum() + PRIOR_WEIGHT / 2 * drift @ drift
        return loss, inputs @ (expit(logits) - truth) + PRIOR_WEIGHT * drift

    bounds = [(bound, None) for bound in least]
    return np.asarray(minimize(loss_and_gradient, prior, jac=True, bounds=bounds, method="L-BFGS-B").x).round(
        4
    )
