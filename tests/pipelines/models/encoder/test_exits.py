import numpy as np
import pytest

from lexstream.pipelines.models.bundle import BUILT_IN, Bundle
from lexstream.pipelines.models.encoder import fitting_exits
from lexstream.pipelines.models.encoder.layout import Layout
from lexstream.pipelines.models.encoder.runtimes import quantised
from tests.support.greek_acts import validation_acts
from tests.support.toy_encoder import toy_encoder, toy_rows, train_toy


@pytest.fixture(scope="module")
def greek():
    return Bundle.open(BUILT_IN / "greek-topics/members/1")


@pytest.fixture(scope="module")
def texts(greek):
    return [greek.preparer.prepare(row.full_text, "el") for row, _ in validation_acts()[::6]]


def first_chapters(bundle, predictions):
    return np.array([own.scores[bundle.manifest.taxonomy.levels[1]].argmax() for own in predictions])


def with_evidence(predictions):
    return {n for n, own in enumerate(predictions) if own.support(int(own.scores.argmax())).max() > 0}


def test_exits_save_layers_and_keep_the_answers(greek, texts, monkeypatch):
    runtime, stages, advance = greek.predictor.runtimes[0], [], quantised._Stage.advance
    monkeypatch.setattr(quantised._Stage, "advance", lambda *given: stages.append(advance(*given)))
    early = greek.predictor.predict(texts)
    assert len(stages) < 0.6 * len(texts) * len(runtime.stages)

    monkeypatch.setattr(runtime, "exits", None)
    whole = greek.predictor.predict(texts)
    assert np.mean(first_chapters(greek, early) == first_chapters(greek, whole)) >= 0.9
    assert with_evidence(early) >= with_evidence(whole) != set()


def test_a_few_words_go_through_every_layer(greek, monkeypatch):
    names = [greek.preparer.prepare(node.name, "el") for node in greek.manifest.taxonomy.nodes[::100]]
    served = greek.predictor.predict(names)

    monkeypatch.setattr(greek.predictor.runtimes[0], "exits", None)
    for own, whole in zip(served, greek.predictor.predict(names), strict=True):
        np.testing.assert_array_equal(own.scores, whole.scores)


def test_a_text_leaves_at_the_same_exit_whatever_it_is_scored_with(greek, texts):
    together = greek.predictor.predict(texts)[-6:]
    for text, expected in zip(texts[-6:], together, strict=True):
        (alone,) = greek.predictor.predict([text])
        np.testing.assert_allclose(alone.scores, expected.scores, rtol=0.02, atol=0.02)


@pytest.mark.parametrize(
    ("least_rows", "allowed_loss", "has_exits"), [(12, 100, True), (13, 100, False), (12, -101, False)]
)
def test_training_adds_exits_only_where_validation_shows_them_harmless(
    least_rows, allowed_loss, has_exits, tmp_path, monkeypatch
):
    monkeypatch.setattr(fitting_exits, "LEAST_ROWS", least_rows)
    monkeypatch.setattr(fitting_exits, "ALLOWED_LOSS", allowed_loss)
    train_toy(toy_encoder(tmp_path / "encoder"), tmp_path / "out", max_tokens=8)

    bundle = Bundle.open(tmp_path / "out")
    assert (Layout.read(bundle.folder).exits is not None) == has_exits
    assert ("tower-0/exits.safetensors" in bundle.manifest.checksums) == has_exits
    assert np.isfinite(bundle.raw_scores(toy_rows())).all()
