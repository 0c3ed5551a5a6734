from collections import Counter

import lxml.html
import numpy as np
import pytest

from lexstream.pipelines.classification.classifier import Classifier
from lexstream.pipelines.errors import CorpusError
from lexstream.pipelines.evaluation.evaluate import evaluate
from lexstream.pipelines.evaluation.report import render_report
from lexstream.pipelines.recipes import load_recipe
from lexstream.pipelines.training.train import train_bundle
from tests.support.starter import classify_rows
from tests.support.toy_directory import AIR, FILLER, VAT, toy_rows, train_toy
from tests.support.toy_laws import SUBJECTS, corpus, train_tiny

FISH, FARMS, TAX, BANKS = SUBJECTS


@pytest.fixture(scope="module")
def bundle(tmp_path_factory):
    return train_tiny(tmp_path_factory.mktemp("evaluated") / "model")


def relabelled(rows, changes):
    return [row.model_copy(update={"labels": [changes.get(row.labels[0], row.labels[0])]}) for row in rows]


def page(bundle, rows):
    return lxml.html.fromstring(render_report(evaluate(bundle, rows), bundle.manifest))


def test_a_wrong_sibling_costs_only_at_its_own_level(bundle):
    found = evaluate(bundle, relabelled(corpus(), {FISH: FARMS}))
    assert (found.documents, found.r_precision, found.warnings) == (12, [100, 75], [])
    assert [level.micro.f1 for level in found.document_level] == [100, 75]
    assert [level.micro.f1 for level in found.window_level] == pytest.approx([100, 75], abs=5)
    farms = next(one for one in found.classes if one.path == FARMS)
    assert (farms.support, farms.predicted, farms.precision, farms.recall) == (6, 3, 100, 50)


def test_it_counts_the_labels_that_results_carry(bundle):
    results = classify_rows(Classifier(bundle), rows := corpus())
    given = Counter(tuple(label.path) for result in results for label in result.labels)
    counted = {one.path: one.predicted for one in evaluate(bundle, rows, "all").classes}
    assert {path: counted[path] for path in SUBJECTS} == {path: given[path] for path in SUBJECTS}


def test_a_document_with_over_ten_labels_can_score_in_full(tmp_path):
    rows = [
        row.model_copy(update={"labels": [(f"{row.labels[0][-1]} {number}",) for number in range(12)]})
        for row in corpus()
    ]
    assert evaluate(train_bundle(load_recipe("linear"), rows, tmp_path / "model"), rows).r_precision == [100]


def test_perfect_routing_forgives_the_roots_mistakes_and_not_the_specialists(bundle, monkeypatch):
    vote = {FISH: 0.6, FARMS: 0.3, TAX: 0.07, BANKS: 0.03}
    window = np.array([[vote[path] for path in bundle.predictor.classes.paths]], np.float32)
    monkeypatch.setattr(
        bundle.predictor, "window_probabilities", lambda texts, least_routed: (window for _ in texts)
    )
    routing = evaluate(bundle, corpus()).routing
    assert (routing.true, routing.perfect) == (25, 50)


def test_whatever_distorts_the_figures_is_warned_of(bundle):
    found = evaluate(bundle, relabelled(corpus(("en", "de")), {FISH: ("Space",)}), "all")
    assert found.warnings == [
        "Left out 60 rows in other languages: de.",
        "The model was trained on 40 of these 60 rows, which flatters it.",
        "Labels that the model lacks count as missed: 1, such as Space.",
    ]
    assert found.r_precision == [75, 100]


def test_an_empty_split_is_an_error_that_says_what_the_corpus_has(bundle):
    with pytest.raises(CorpusError, match="The corpus has 40 train in en"):
        evaluate(bundle, [row for row in corpus() if row.split == "train"])


def test_the_report_has_every_part_and_needs_no_other_file(bundle):
    report = page(bundle, corpus())
    assert {"Documents", "Windows", "Routing", "Classes", "Confusion matrix"} <= set(
        report.xpath("//h2/text()")
    )
    assert [alt.split()[0] for alt in report.xpath("//img/@alt")] == [
        "Silhouette:",
        "Elbow",
        "Loss",
        "Accuracy,",
    ]
    assert all(link.startswith("data:") for _, _, link, _ in report.iterlinks())


def test_another_family_is_reported_and_its_labels_stay_text(tmp_path):
    label = "<script>$x$ & {{ y }}</script>"
    rows = relabelled(corpus(), {FISH: (label,)})
    report = page(train_bundle(load_recipe("linear"), rows, tmp_path / "model"), rows)
    assert label in report.text_content()
    assert not report.xpath("//script | //h2[.='Windows']")


def test_the_report_of_many_labels_lists_the_commonest(bundle, monkeypatch):
    monkeypatch.setattr("lexstream.pipelines.evaluation.report.CLASSES_SHOWN", 3)
    assert "The 3 commonest of 4 labels" in page(bundle, corpus()).text_content()


@pytest.mark.parametrize("most_confused", [200, 50])
def test_the_confusion_matrix_of_many_labels_folds_the_rare_ones(bundle, monkeypatch, most_confused):
    monkeypatch.setattr("lexstream.pipelines.metrics.labels.MOST_CONFUSED", most_confused)
    rows = [row.model_copy(update={"labels": [(row.id,)], "split": "test"}) for row in corpus()]
    names = page(bundle, rows).xpath("//div[@class='matrix']//th[@class='name']/text()")
    assert names[36:] == ["26 other labels", "no label"]


def test_the_review_curve_counts_the_errors_among_the_most_doubtful(tmp_path):
    bundle = train_toy(tmp_path / "model", toy_rows(validation=8))
    clear = toy_rows([AIR, VAT], train=0, validation=0, test=9)
    vague = [row.model_copy(update={"text": FILLER, "labels": [("Other",)]}) for row in clear[:2]]
    review = evaluate(bundle, clear + vague).review
    assert review.wrong == 2
    assert [(point.flagged, point.caught, point.right) for point in review.curve[:3]] == [
        (0, 0, 90),
        (5, 50, 94.7),
        (10, 100, 100),
    ]
    assert {outcome.caught for outcome in review.goals if outcome.goal.review_share} == {100}
    assert "review_target = 0.95" in page(bundle, clear + vague).text_content()
