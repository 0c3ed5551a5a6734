"""Fits a bundle's calibration and its review estimate: logistic regressions on validation rows."""

from collections import Counter
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from lexstream.pipelines.classification import review
from lexstream.pipelines.metrics.ranking import expected_gap, labels_at, r_precision
from lexstream.pipelines.models.base import Scores
from lexstream.pipelines.models.bundle import ROWS_AT_ONCE, Bundle
from lexstream.pipelines.models.calibration import LEAST, Calibrator
from lexstream.pipelines.models.inputs import FEWEST_ROWS, WHOLE_FROM, calibration_rows
from lexstream.pipelines.models.logistic import Numbers, fit, log_loss, minimised
from lexstream.schemas.corpus import CorpusRow
from lexstream.schemas.manifest import CalibrationShift, LevelCalibration, ReviewEstimate, ReviewPoint
from lexstream.schemas.taxonomy import Taxonomy

LABELS_A_ROW = 100  # the best of a level; the rest are wrong beyond doubt
# A pull towards changing nothing: it decides where rows are few or all right, and fades as they grow.
PRIOR_WEIGHT = 5.0
CURVE_STEPS = 100
SHALLOW_WEIGHT = 0.5  # of a row below its deepest label, where it can show wrong labels but no right one


def calibrate(
    bundle: Bundle, validation: Sequence[CorpusRow], held_out: Sequence[tuple[CorpusRow, Scores]] = ()
) -> None:
    """Adds the calibration, the review estimate and the figures that they lead to, to the manifest."""
    manifest, taxonomy = bundle.manifest, bundle.manifest.taxonomy
    sample = calibration_rows(taxonomy, [row for row in validation if row.language in manifest.languages])
    rows = [*sample, *(row for row, _ in held_out)]
    if not rows:
        return
    scores = np.vstack([bundle.raw_scores(sample), *(own for _, own in held_out)])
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
    examples = _examples(Calibrator(taxonomy, unfitted, shifts), taxonomy, raw, rows)
    fitted = [_fit_level(*of_level) for of_level in examples]
    base, *tables = (
        [LevelCalibration(**dict(zip(LevelCalibration.model_fields, level, strict=True))) for level in table]
        for table in np.swapaxes(fitted, 0, 1).tolist()
    )
    pairs = zip(shifts, tables, strict=True)
    return base, [shift.model_copy(update={"levels": table}) for shift, table in pairs]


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
    prior, least = np.array([1.0, 0, 0]), np.array([0.01, 0, -np.inf])
    fitted = fit(review.signals(top, threshold), wrong, prior, least, PRIOR_WEIGHT)
    coefficients = tuple(fitted.tolist())
    chances = np.array(review.error_chances(coefficients, top, threshold))
    limits = np.quantile(chances, np.arange(CURVE_STEPS - 1, 0, -1) / CURVE_STEPS, method="higher")
    curve = [_point(limit, chances, wrong) for limit in dict.fromkeys([1.0, *limits.tolist()])]
    return ReviewEstimate(coefficients=coefficients, curve=curve, rows=len(chosen))


def calibration_error(taxonomy: Taxonomy, scores: Scores, rows: Sequence[CorpusRow]) -> float:
    """Expected calibration error of each row's best top-level label."""
    top = scores[:, taxonomy.levels[0]]
    best = (taxonomy.nodes[node].path for node in top.argmax(axis=1))
    right = [path in labels_at(row.labels, 1) for path, row in zip(best, rows, strict=True)]
    return expected_gap(top.max(axis=1), np.array(right))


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
) -> list[tuple[Numbers, NDArray[np.bool_], Numbers]]:
    """By level: (coefficients, examples), which are right, and their weights.

    A row whose labels end above a level still shows that the labels of other branches are wrong. Without
    that, a level's best label would always seem likely, and would lift its ancestors with it.
    """
    inputs: list[list[Numbers]] = [
        [np.zeros((calibrator.coefficients[:, 0].size, 0))] for _ in taxonomy.levels
    ]
    truth: list[list[bool]] = [[] for _ in taxonomy.levels]
    weights: list[list[float]] = [[] for _ in taxonomy.levels]
    for batch in _batches(rows):
        by_level = calibrator.signals(raw[batch])
        for number, row in enumerate(rows[batch]):
            context = np.append(1, calibrator.context(len(row.full_text), row.language))
            true, deepest = taxonomy.implied(row.labels), max(map(len, row.labels), default=1)
            for depth, signals in enumerate(by_level if deepest > 1 else by_level[:1]):
                first, best = taxonomy.levels[depth].start, np.argsort(-signals[0, number])[:LABELS_A_ROW]
                is_right = np.isin(first + best, true)
                is_known = is_right | ~_below_labels(taxonomy, first + best, row)
                best = best[is_known]
                with_bias = np.vstack([signals[:, number, best], np.ones(len(best))])
                inputs[depth].append(np.kron(context[:, None], with_bias))
                truth[depth] += is_right[is_known].tolist()
                weights[depth] += [1 if depth < deepest else SHALLOW_WEIGHT] * len(best)
    return [
        (np.hstack(parts), np.array(right, bool), np.array(own))
        for parts, right, own in zip(inputs, truth, weights, strict=True)
    ]


def _below_labels(taxonomy: Taxonomy, nodes: NDArray[np.intp], row: CorpusRow) -> NDArray[np.bool_]:
    """The nodes that a row says nothing about, since one of its paths ends above them."""
    paths = [taxonomy.nodes[node].path for node in nodes]
    above = {label for label in row.labels if len(label) < len(paths[0])}
    lengths = set(map(len, above))
    return np.array([any(path[:length] in above for length in lengths) for path in paths])


def _batches(rows: Sequence[CorpusRow]) -> list[slice]:
    return [slice(start, start + ROWS_AT_ONCE) for start in range(0, len(rows), ROWS_AT_ONCE)]


def _point(threshold: float, chances: Numbers, wrong: NDArray[np.bool_]) -> ReviewPoint:
    left = chances <= threshold
    shares = 1 - np.array([left.mean(), chances[left].mean(), wrong[left].mean()])
    flagged, expected, right = shares.round(4)
    return ReviewPoint(threshold=threshold, flagged=flagged, expected_right=expected, right=right)


def _fit_level(inputs: Numbers, truth: NDArray[np.bool_], weights: Numbers) -> Numbers:
    """(1 + shifts, the fields of `LevelCalibration`).

    Without the damping, the many plainly wrong labels would set a slope that overrates the best ones.
    """
    contexts = inputs[len(LEAST) - 1 :: len(LEAST)]  # what multiplies each bias
    prior, least = np.zeros(len(inputs) + len(contexts)), np.full(len(inputs) + len(contexts), -np.inf)
    prior[0], least[: len(LEAST)] = LevelCalibration().own, LEAST

    def loss_and_gradient(fields: Numbers) -> tuple[float, Numbers]:
        plain = fields[: len(inputs)] @ inputs
        slopes = np.where(plain > 0, np.exp(-fields[len(inputs) :] @ contexts), 1)
        loss, errors = log_loss(plain * slopes, truth, weights)
        return loss, np.append(inputs @ (errors * slopes), -contexts @ (errors * slopes * plain.clip(min=0)))

    coefficients, dampings = np.split(minimised(loss_and_gradient, prior, least, PRIOR_WEIGHT), [len(inputs)])
    return np.column_stack([coefficients.reshape(len(contexts), -1), dampings])
