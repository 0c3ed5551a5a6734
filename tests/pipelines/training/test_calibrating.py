import numpy as np
import pytest

from pipelines.classification.calibration import Calibrator
from pipelines.training.calibrating import calibration_error, fit_calibration
from schemas.corpus import CorpusRow
from schemas.taxonomy import Taxonomy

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
    fitted = Calibrator(TAXONOMY, fit_calibration(TAXONOMY, *noisy_scores(0, scale, shift)))
    raw, rows = noisy_scores(1, scale, shift)
    assert calibration_error(TAXONOMY, Calibrator(TAXONOMY).probabilities(raw), rows) > 0.15
    assert calibration_error(TAXONOMY, fitted.probabilities(raw), rows) < 0.04


def test_a_validation_set_that_contradicts_the_model_does_not_reverse_its_ranking():
    raw, rows = noisy_scores(0, scale=-1, shift=0)
    scores = Calibrator(TAXONOMY, fit_calibration(TAXONOMY, raw, rows)).probabilities(raw)
    np.testing.assert_array_equal(scores.argmax(axis=1), raw.argmax(axis=1))


def test_the_error_is_the_gap_between_confidence_and_accuracy():
    scores = np.array([[0.95, 0, 0, 0, 0]] * 2 + [[0, 0.3, 0, 0, 0]] * 2, np.float32)
    assert calibration_error(TAXONOMY, scores, labelled([0, 1, 1, 1])) == pytest.approx((0.45 + 0.7) / 2)
