import numpy as np
import pytest
from safetensors.numpy import load_file

from lexstream.pipelines.errors import CorpusError
from lexstream.pipelines.models.linear import training
from lexstream.pipelines.models.linear import training as svm
from lexstream.pipelines.models.linear.training import SvmProblem
from tests.support.toy_directory import AIR, FISH, RAIL, VAT, text_about, toy_rows, train_toy


def spy(monkeypatch, owner, name):
    """Records what each call was given and what it returned."""
    calls, real = [], getattr(owner, name)

    def record(*arguments):
        calls.append((arguments, real(*arguments)))
        return calls[-1][1]

    monkeypatch.setattr(owner, name, record)
    return calls


def test_serving_gives_the_scores_of_the_unquantised_svms(tmp_path, monkeypatch):
    calls = spy(monkeypatch, training, "_fit_all")
    bundle = train_toy(tmp_path / "model")
    (((problem, _), weights),) = calls
    reference = problem.vectors @ weights[:-1] + weights[-1]
    np.testing.assert_allclose(bundle.raw_scores(problem.job.train), reference, atol=0.05)


def test_the_passages_support_adds_up_to_the_score(tmp_path):
    bundle = train_toy(tmp_path / "model", max_terms=40)
    features = bundle.preparer.prepare(text_about(AIR, FISH, words=600), "en")
    (prediction,) = bundle.predictor.predict([features])
    supports = np.array([prediction.support(node) for node in range(len(prediction.scores))])
    assert supports.shape[1] == len(features.passages) > 5
    np.testing.assert_allclose(supports.sum(axis=1) + bundle.predictor.bias, prediction.scores, atol=1e-4)
    assert len(load_file(bundle.folder / "weights.safetensors")["weights"]) == 40


def test_the_search_for_c_takes_the_best_in_cross_validation(tmp_path):
    rows = toy_rows([AIR, RAIL], train=30) + toy_rows([VAT], train=6)
    assert train_toy(tmp_path / "model", rows, c="0.0001,1", balance=0).manifest.metrics["c"] == 1


def test_a_path_that_ends_early_is_no_example_against_what_lies_below(tmp_path):
    vague = [
        row.model_copy(update={"id": f"v{row.id}", "labels": [AIR[:1]]}) for row in toy_rows([AIR], train=60)
    ]
    bundle = train_toy(tmp_path / "model", toy_rows(train=6) + vague)
    assert (bundle.raw_scores(vague)[:, bundle.manifest.taxonomy.index[AIR]] > 0).all()


def test_an_interrupted_run_fits_no_label_twice(tmp_path, monkeypatch):
    fits = spy(monkeypatch, SvmProblem, "fit")
    with monkeypatch.context() as broken, pytest.raises(ZeroDivisionError):
        broken.setattr(training, "save_dense", lambda *_: 1 / 0)
        train_toy(tmp_path / "model", checkpoints=tmp_path / "checkpoints")
    bundle = train_toy(tmp_path / "model", checkpoints=tmp_path / "checkpoints")
    assert len(fits) == len(bundle.manifest.taxonomy.nodes)


@pytest.fixture
def many_labels(monkeypatch):
    """The toy corpus is trained as one with thousands of labels would be."""
    monkeypatch.setattr(svm, "MANY_LABELS", 3)
    monkeypatch.setattr(svm, "SAMPLED_ROWS", 10)
    monkeypatch.setattr(svm, "HARDEST_ROWS", (10, 20))


def test_sparse_weights_from_the_hardest_rows_score_nearly_as_dense_ones_from_all(tmp_path, request):
    dense = train_toy(tmp_path / "dense", rows := toy_rows(train=40))
    request.getfixturevalue("many_labels")
    sparse = train_toy(tmp_path / "sparse", rows)
    assert "weights" not in load_file(sparse.folder / "weights.safetensors")
    assert np.abs(sparse.raw_scores(rows) - dense.raw_scores(rows)).mean() < 0.4


@pytest.mark.usefixtures("many_labels")
def test_sparse_weights_keep_to_their_budget_and_their_support_adds_up(tmp_path):
    bundle = train_toy(tmp_path / "model", max_weights=100, c="0.1,1")
    (prediction,) = bundle.predictor.predict([bundle.preparer.prepare(text_about(AIR, words=600), "en")])
    totals = [prediction.support(node).sum() for node in range(len(prediction.scores))]
    np.testing.assert_allclose(totals + bundle.predictor.bias, prediction.scores, atol=1e-4)
    assert len(load_file(bundle.folder / "weights.safetensors")["weights.values"]) == 100


def test_texts_without_words_are_an_error(tmp_path):
    with pytest.raises(CorpusError, match="no words"):
        train_toy(tmp_path / "model", [row.model_copy(update={"text": "1 2 3"}) for row in toy_rows()])
