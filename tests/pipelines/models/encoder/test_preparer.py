import subprocess
import sys
import unicodedata

import numpy as np
import pytest
from safetensors.numpy import load, save

from lexstream.pipelines.models.base import Features
from lexstream.pipelines.models.encoder.preparer import EncoderPreparer
from lexstream.pipelines.models.encoder.runtimes import from_arrays
from tests.support.toy_encoder import FILLER, VOCABULARY, toy_recipe

PARAGRAPH = " ".join(FILLER * 3) + ".\n"  # 25 tokens


def prepare(bundle, text, **keys):
    return EncoderPreparer(bundle.folder, toy_recipe("any", **keys)).prepare(text, "en")


def words(features):
    return [[VOCABULARY[token] for token in window.tokens] for window in from_arrays(features.arrays)]


def test_a_law_within_the_budget_is_read_to_its_end(bundle):
    features = prepare(bundle, PARAGRAPH * 4 + "ferry")
    windows = words(features)

    assert [len(window) for window in windows] == [32, 32, 32, 13]
    assert all(window[0] == "[CLS]" and window[-1] == "[SEP]" for window in windows)
    assert windows[-1][-2] == "ferry"
    assert features.coverage == 1


@pytest.mark.parametrize("paragraphs", [8, 20_000])
def test_a_law_past_the_budget_is_sampled_from_start_to_end(bundle, paragraphs):
    text = "pilot " + PARAGRAPH * paragraphs
    features = prepare(bundle, text, max_windows=4)

    assert len(words(features)) == 4
    assert words(features)[0][1] == "pilot"
    assert features.passages[-1, 1] > 0.9 * len(text)
    assert (features.passages[1:, 0] >= features.passages[:-1, 1]).all()
    assert features.coverage == pytest.approx(4 * 30 / (25 * paragraphs), rel=0.25)


def test_greekbert_gets_lower_case_without_accents_numbers_or_short_tokens(bundle):
    preparer = EncoderPreparer(bundle.folder, toy_recipe("any", strip_accents=True, drop_short_tokens=True))
    text = "5. NOMOΣ 1204 τ. Α΄ Περί φόρων 15.Λ.β.3"
    assert preparer.clean(text) == preparer.clean(unicodedata.normalize("NFD", text)) == "νομος περι φορων"


def test_a_special_tokens_name_in_a_document_is_text(bundle):
    (window,) = words(prepare(bundle, "tax [SEP] air", lower_case=False))
    assert window.count("[SEP]") == 1


@pytest.mark.parametrize("text", ["", " \n", "12 34"])
def test_a_text_that_cleaning_empties_is_still_scored(bundle, text):
    features = prepare(bundle, text, drop_short_tokens=True)
    (prediction,) = bundle.predictor.predict([features])

    assert words(features) == [["[CLS]", "[SEP]"]]
    assert np.isfinite(prediction.scores).all()
    assert len(prediction.support(0)) == len(features.passages)


def test_features_survive_the_journey_between_workers(bundle):
    features = bundle.preparer.prepare(PARAGRAPH * 3 + "tobacco", "en")
    sent = Features(load(save(features.arrays)), features.passages)
    here, there = bundle.predictor.predict([features, sent])
    np.testing.assert_allclose(here.scores, there.scores, atol=1e-4)


def test_preparing_imports_no_torch(bundle):
    code = (
        "import pathlib, sys; from lexstream.pipelines.models.bundle import Bundle;"
        "Bundle.open(pathlib.Path(sys.argv[1])).preparer.prepare('tax', 'en');"
        "sys.exit('torch' in sys.modules or 'transformers' in sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", code, bundle.folder], check=False).returncode == 0
