"""No step holds every label's score for every text."""

import tracemalloc

import numpy as np
import pytest

from lexstream.pipelines.classification import classifier as classifier_module
from lexstream.pipelines.classification.classifier import Classifier, ScoredRows
from lexstream.pipelines.metrics.ranking import r_precision, ranking_scores
from lexstream.pipelines.models.base import Prediction
from lexstream.pipelines.training.calibrating import calibrate
from lexstream.schemas.documents import Document
from lexstream.schemas.taxonomy import Taxonomy
from tests.support.toy_directory import toy_rows, train_toy

LABELS = 5_000


class LengthPredictor:
    """Scores that depend on the text alone."""

    def predict(self, texts):
        seeds = (int(text.passages.sum()) for text in texts)
        scores = (np.random.default_rng(seed).normal(-8, 2.5, LABELS).astype(np.float32) for seed in seeds)
        return [
            Prediction(own, lambda _, text=text: np.ones(len(text.passages), np.float32))
            for text, own in zip(texts, scores, strict=True)
        ]


@pytest.fixture
def bundle(tmp_path):
    bundle = train_toy(tmp_path / "model")
    manifest = bundle.manifest
    manifest.taxonomy = Taxonomy.from_paths((f"label {number}",) for number in range(LABELS))
    manifest.calibration, manifest.calibration_shifts, manifest.review = [], [], None
    bundle.predictor = LengthPredictor()
    return bundle


def labelled_rows(count, labels):
    row = toy_rows()[0]
    own = [(f"label {number}",) for number in range(labels)]
    return [row.model_copy(update={"text": "act " + "a" * n, "labels": own}) for n in range(count)]


def peak_bytes(action):
    tracemalloc.start()
    try:
        action()
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


def test_the_kept_scores_give_the_figures_of_all_scores(bundle):
    classifier, rows = Classifier(bundle), labelled_rows(20, labels=1_000)
    for metric in (r_precision, ranking_scores):
        expected = metric(classifier.taxonomy, classifier.rank(rows), rows)
        assert metric(classifier.taxonomy, ScoredRows(classifier, rows), rows) == expected


def test_many_texts_are_decided_a_few_at_a_time_with_the_same_verdicts(bundle, monkeypatch):
    classifier = Classifier(bundle)
    texts = [classifier.prepare(Document(text=row.text, language="en")) for row in labelled_rows(300, 1)]
    expected = classifier.decide(texts)
    monkeypatch.setattr(classifier_module, "SCORES_AT_ONCE", 7 * LABELS)
    assert classifier.decide(texts) == expected
    assert peak_bytes(lambda: classifier.decide(texts)) < 4 * LABELS * len(texts)


def test_calibration_takes_fewer_rows_the_more_labels_there_are(bundle, monkeypatch):
    monkeypatch.setattr("lexstream.pipelines.models.inputs.MOST_SCORES", 40 * LABELS)
    rows = labelled_rows(1_500, labels=3)
    assert peak_bytes(lambda: calibrate(bundle, rows)) < 4 * LABELS * len(rows)
    assert bundle.manifest.calibration
