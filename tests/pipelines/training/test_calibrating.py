import numpy as np
import pytest

from lexstream.pipelines.classification import review
from lexstream.pipelines.models.calibration import Calibrator
from lexstream.pipelines.training.calibrating import calibration_error, fit_calibration, fit_review
from lexstream.schemas.corpus import CorpusRow
from lexstream.schemas.options import ResultOptions
from lexstream.schemas.taxonomy import Taxonomy

TAXONOMY = Taxonomy.from_paths([(name,) for name in "ABCDE"])


def labelled(classes):
    return [
        CorpusRow(id="", language="en", split="validation", text="", labels=[TAXONOMY.nodes[node].path])
        for node in classes
    ]


def noisy_scores(seed, scale, shift):
    random = np.random.default_rng(seed)
    classes = random.integers(5, size=2_000)
    scores = random.normal(size=(2_000, 5)) + 2 * np.eye(5)[classes]
    return (scale * scores + shift).astype(np.float32), labelled(classes)


@pytest.mark.parametrize(("scale", "shift"), [(0.3, -1), (5, 0)], ids=["timid", "overconfident"])
def test_scores_come_to_match_how_often_they_are_right(scale, shift):
    fitted = Calibrator(TAXONOMY, *fit_calibration(TAXONOMY, *noisy_scores(0, scale, shift)))
    raw, rows = noisy_scores(1, scale, shift)
    assert calibration_error(TAXONOMY, Calibrator(TAXONOMY).probabilities(raw), rows) > 0.15
    assert calibration_error(TAXONOMY, fitted.probabilities(raw), rows) < 0.04


def test_a_validation_set_that_contradicts_the_model_does_not_reverse_its_ranking():
    raw, rows = noisy_scores(0, scale=-1, shift=0)
    scores = Calibrator(TAXONOMY, *fit_calibration(TAXONOMY, raw, rows)).probabilities(raw)
    np.testing.assert_array_equal(scores.argmax(axis=1), raw.argmax(axis=1))


def test_the_error_is_the_gap_between_confidence_and_accuracy():
    scores = np.array([[0.95, 0, 0, 0, 0]] * 2 + [[0, 0.3, 0, 0, 0]] * 2, np.float32)
    assert calibration_error(TAXONOMY, scores, labelled([0, 1, 1, 1])) == pytest.approx((0.45 + 0.7) / 2)


@pytest.mark.parametrize("other", [{"text": "x" * 9_000}, {"language": "fr"}], ids=["length", "language"])
def test_texts_that_score_lower_are_calibrated_apart(other):
    def mixed(seed):
        (raw, rows), (lower, others) = noisy_scores(seed, 2, 0), noisy_scores(seed + 1, 0.5, -3)
        return np.vstack([raw, lower]), rows + [row.model_copy(update=other) for row in others]

    fitted = Calibrator(TAXONOMY, *fit_calibration(TAXONOMY, *mixed(0), ["en", "fr", "pl"]))
    raw, rows = mixed(2)
    scores = fitted.probabilities(raw, [fitted.context(len(row.text), row.language) for row in rows])
    for half in (slice(2_000), slice(2_000, None)):
        assert calibration_error(TAXONOMY, scores[half], rows[half]) < 0.04
    assert fitted.context(0, "pl").tolist() == fitted.context(0, "fr").tolist()


def test_a_row_that_ends_above_a_level_counts_against_other_branches_only():
    taxonomy = Taxonomy.from_paths([("A", "a", "1"), ("A", "a", "2"), ("B", "b")])

    def score_of_the_best_leaf(other_path):
        paths = [("A", "a", "1")] * 50 + [other_path] * 100
        rows = [labelled([0])[0].model_copy(update={"labels": [path]}) for path in paths]
        raw = np.tile(np.float32([1, -1, 1, -1, 1, -1]), (len(rows), 1))
        return Calibrator(taxonomy, *fit_calibration(taxonomy, raw, rows)).probabilities(raw)[0, 4]

    assert score_of_the_best_leaf(("B", "b")) < 0.6 < 0.9 < score_of_the_best_leaf(("A", "a"))


def test_high_scores_are_damped_where_the_best_labels_are_often_wrong():
    raw, rows = noisy_scores(0, 2, 0)
    for row, other in zip(rows[::4], rows[1::4], strict=True):
        row.labels = other.labels
    (level,), _ = fit_calibration(TAXONOMY, raw, rows)
    damped, plain = (
        Calibrator(TAXONOMY, [each]).probabilities(raw)
        for each in (level, level.model_copy(update={"damping": 0}))
    )
    assert np.all(damped[plain > 0.51] < plain[plain > 0.51])
    np.testing.assert_array_equal(damped[plain < 0.5], plain[plain < 0.5])


def test_a_row_labelled_only_at_the_top_says_nothing_of_the_levels_below():
    taxonomy = Taxonomy.from_paths([("A", "a"), ("B", "b")])
    deep = [labelled([0])[0].model_copy(update={"labels": [("A", "a")]})] * 50
    raw = np.tile(np.float32([1, -1, 1, -1]), (250, 1))
    (_, with_vague), _ = fit_calibration(taxonomy, raw, deep + labelled([0]) * 200)
    assert with_vague == fit_calibration(taxonomy, raw[:50], deep)[0][1]


@pytest.mark.parametrize(
    ("goal", "flagged", "right"),
    [
        ({"review_share": 0.3}, 0.3, None),
        ({"review_share": 0}, 0, None),
        ({"review_share": 1}, 1, None),
        ({"review_target": 0.9}, None, 0.9),
        ({"review_target": 1}, 1, None),
        ({"review_target": 0.99, "review_share": 0.1}, 0.1, None),
    ],
)
def test_a_review_goal_is_met_on_new_documents(goal, flagged, right):
    raw, rows = noisy_scores(0, 1, 0)
    calibrator = Calibrator(TAXONOMY, *fit_calibration(TAXONOMY, raw, rows))
    estimate = fit_review(TAXONOMY, calibrator.probabilities(raw), rows, 0.5)
    raw, rows = noisy_scores(1, 1, 0)
    scores = calibrator.probabilities(raw)
    chances = np.array(review.error_chances(estimate.coefficients, scores, 0.5))
    passed = chances <= review.highest_unflagged(estimate, ResultOptions(**goal))
    is_right = (review.given_labels(scores, 0.5) == TAXONOMY.truth([row.labels for row in rows])).all(axis=1)
    found = is_right[passed].mean() if right else 1 - passed.mean()
    assert found == pytest.approx(right or flagged, abs=0.03)


def test_a_target_holds_on_new_documents_although_few_rows_fitted_it():
    (raw, rows), (new_raw, new_rows) = noisy_scores(0, 1, 0), noisy_scores(1, 1, 0)
    calibrator = Calibrator(TAXONOMY, *fit_calibration(TAXONOMY, raw, rows))
    scores = calibrator.probabilities(new_raw)
    is_right = (review.given_labels(scores, 0.5) == TAXONOMY.truth([r.labels for r in new_rows])).all(axis=1)
    delivered = []
    for sample in range(10):
        own = slice(sample, None, 10)
        estimate = fit_review(TAXONOMY, calibrator.probabilities(raw[own]), rows[own], 0.5)
        limit = review.highest_unflagged(estimate, ResultOptions(review_target=0.9))
        passed = np.array(review.error_chances(estimate.coefficients, scores, 0.5)) <= limit
        delivered.append(is_right[passed].mean())
    assert sum(share >= 0.9 for share in delivered) >= 9
