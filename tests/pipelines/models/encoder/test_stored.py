"""Bundles with int8 weights, and serving on a CPU without torch."""

import json
import os
import subprocess
import sys

import numpy as np
import pytest
from safetensors.numpy import load_file

from lexstream.pipelines.models.encoder.layout import HEADS, Layout
from lexstream.pipelines.models.encoder.runtimes import from_arrays
from lexstream.pipelines.models.encoder.runtimes.plain import PlainRuntime
from lexstream.pipelines.models.encoder.runtimes.quantised import QuantisedRuntime
from lexstream.pipelines.models.encoder.runtimes.selection import PROBE
from lexstream.pipelines.models.encoder.runtimes.weights import WEIGHTS, BertWeights, StoredArray
from lexstream.pipelines.models.hardware import CPU
from tests.support.toy_encoder import toy_encoder, toy_rows, train_toy
from tests.support.toy_topics import text_on, train_topics

PATHS = [("transport", "air", name) for name in ("pilot", "airport")] + [("tax", f"{n}") for n in range(32)]
CLASSIFY = """
import json, pathlib, sys
from lexstream.pipelines.classification.classifier import Classifier
from lexstream.pipelines.models.bundle import Bundle
from lexstream.schemas.documents import Document
classifier = Classifier(Bundle.open(pathlib.Path(sys.argv[1])))
(result,) = classifier.classify([Document(text=sys.argv[2], language="en")])
heavy = [name for name in ("torch", "transformers") if name in sys.modules]
print(json.dumps([result.ranking[0][0].path, heavy]))
"""


@pytest.fixture(scope="module")
def small(encoder, tmp_path_factory):
    return train_toy(encoder, tmp_path_factory.mktemp("small"), epochs=2, dropout=0.1, weights="int8")


def scores(bundle):
    texts = [bundle.preparer.prepare(row.text, "en") for row in toy_rows() if row.split == "test"]
    return 1 / (1 + np.exp(-np.array([each.scores for each in bundle.predictor.predict(texts)])))


def test_each_row_is_rounded_by_its_own_scale():
    matrix = np.array([[1000, -3], [0.002, -0.001], [0, 0]], np.float32)
    stored = StoredArray.rounded(matrix)
    assert stored.values.tolist() == [[127, 0], [127, -64], [0, 0]]
    np.testing.assert_allclose(stored.floats(np.array([1, 2])), matrix[1:], rtol=0.01)


def test_int8_weights_change_the_scores_little_and_raise_the_layouts_version(small, bundle):
    np.testing.assert_allclose(scores(small), scores(bundle), atol=0.02)
    assert (Layout.read(bundle.folder).version, Layout.read(small.folder).version) == (1, 2)


def test_every_large_matrix_is_int8(tmp_path):
    encoder = toy_encoder(tmp_path / "encoder", vocab_size=64)
    folder = (
        train_toy(encoder, tmp_path / "out", toy_rows(PATHS), layers=1, weights="int8").folder / "tower-0"
    )
    arrays = load_file(folder / WEIGHTS) | load_file(folder / HEADS)
    large = {name: array.dtype for name, array in arrays.items() if array.size >= 1_024}

    assert {"embeddings.word_embeddings.weight", "heads.1.weight"} < large.keys()
    assert set(large.values()) == {np.dtype(np.int8)}


def test_the_probe_and_every_runtime_read_the_stored_weights(small):
    folder, (spec,) = small.folder / "tower-0", Layout.read(small.folder).towers
    probe = load_file(folder / PROBE)
    for runtime in (
        PlainRuntime(folder, spec, CPU),
        QuantisedRuntime(BertWeights(folder), spec, rounds=False),
    ):
        np.testing.assert_allclose(runtime(from_arrays(probe)), probe["states"], atol=1e-4)


def test_an_encoder_that_only_transformers_knows_can_be_int8_too(tmp_path):
    encoder = toy_encoder(tmp_path / "encoder", "distilbert")
    full, small = (train_toy(encoder, tmp_path / own, layers=1, weights=own) for own in ("float16", "int8"))
    np.testing.assert_allclose(scores(small), scores(full), atol=0.02)


def classified_on_the_cpu(bundle, text):
    """The best label, and which of the heavy libraries a new process imported for it."""
    command = [sys.executable, "-c", CLASSIFY, bundle.folder, text]
    return json.loads(subprocess.check_output(command, env=os.environ | {"CUDA_VISIBLE_DEVICES": ""}))


def test_on_a_cpu_an_encoder_imports_neither_torch_nor_transformers(bundle, small):
    for each in (bundle, small):
        assert classified_on_the_cpu(each, "excise tax tobacco") == [["tax"], []]


def test_nor_does_a_topics_model_with_an_encoder(encoder, tmp_path):
    topics = train_topics(tmp_path, encoder)
    assert (topics.folder / "encoder").is_dir()
    assert classified_on_the_cpu(topics, text_on("Taxation", named=True)) == [["Taxation"], []]
