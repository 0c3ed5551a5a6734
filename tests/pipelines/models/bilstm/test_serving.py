import copy
import os
import subprocess
import sys

import numpy as np
import pytest
import torch
from safetensors.torch import load_file

from lexstream.pipelines.errors import BundleError
from lexstream.pipelines.models.bilstm import files
from lexstream.pipelines.models.bilstm import network as on_card
from lexstream.pipelines.models.bilstm import predictor as on_cpu
from lexstream.pipelines.models.bilstm.network import Network
from lexstream.pipelines.models.bilstm.predictor import LEAST_ROUTED
from lexstream.pipelines.models.bundle import Bundle
from lexstream.pipelines.models.hardware import best_device
from tests.support.toy_laws import SUBJECTS, law, train_tiny

FISH, _, TAX, _ = SUBJECTS


@pytest.fixture
def texts(tiny_bilstm):
    plain = [law(subject, words=words, seed=words) for subject in SUBJECTS for words in (3, 8, 50)]
    unseen = ["salmonoid trawlermen qqq", "", "remortgaged taxpayerless", f"{law(FISH)} {law(TAX)}"]
    return [tiny_bilstm.preparer.prepare(text, "en") for text in [*plain, *unseen]]


def network_of(bundle):
    network = Network(bundle.recipe.dimension, bundle.predictor.classes.sizes, bundle.recipe).eval()
    network.load_state_dict(load_file(bundle.folder / files.NETWORK))
    return network


def assert_agrees_with_the_whole_network(bundle, predictor, texts, least_routed, tolerance):
    network = network_of(bundle)
    for text, found in zip(texts, predictor.window_probabilities(texts, least_routed), strict=True):
        vectors = np.concatenate([predictor.table, text.arrays["unseen"]])[text.arrays["windows"].T]
        assert found == pytest.approx(network(torch.tensor(vectors)).detach().numpy(), abs=tolerance)


def served_by(bundle, classifiers):
    predictor = copy.copy(bundle.predictor)
    predictor.classifiers = classifiers
    classifiers.windows_per_batch = 20
    return predictor


@pytest.mark.parametrize(("least_routed", "tolerance"), [(0, 1e-5), (LEAST_ROUTED, LEAST_ROUTED)])
def test_onnx_runtime_agrees_with_the_whole_network(tiny_bilstm, texts, least_routed, tolerance, monkeypatch):
    monkeypatch.setattr(on_cpu, "WINDOWS_PER_PASS", 5)
    predictor = served_by(tiny_bilstm, on_cpu.CpuClassifiers(tiny_bilstm.folder, tiny_bilstm.recipe))
    assert_agrees_with_the_whole_network(tiny_bilstm, predictor, texts, least_routed, tolerance)


def test_onnx_runtime_agrees_with_the_thesis_network_too(tmp_path):
    bundle = train_tiny(tmp_path / "vala", pooling="last", shortcut="false", epochs=1)
    texts = [bundle.preparer.prepare(law(subject), "en") for subject in SUBJECTS]
    predictor = served_by(bundle, on_cpu.CpuClassifiers(bundle.folder, bundle.recipe))
    assert_agrees_with_the_whole_network(bundle, predictor, texts, 0, 1e-5)


@pytest.mark.parametrize(("dtype", "tolerance"), [(torch.float32, 1e-5), (torch.float16, 0.01)])
def test_the_cards_path_agrees_with_the_whole_network(tiny_bilstm, texts, dtype, tolerance, monkeypatch):
    """Where there is no card, on the CPU. TF32 would miss the first tolerance."""
    monkeypatch.setattr(on_card, "WINDOWS_PER_PASS", 5)
    recipe, sizes = tiny_bilstm.recipe, tiny_bilstm.predictor.classes.sizes
    card = on_card.CardClassifiers(tiny_bilstm.folder, recipe, recipe.dimension, sizes, best_device(), dtype)
    assert_agrees_with_the_whole_network(tiny_bilstm, served_by(tiny_bilstm, card), texts, 0, tolerance)


def test_every_node_is_scored_and_a_parent_is_the_sum_of_its_children(tiny_bilstm, texts):
    taxonomy = tiny_bilstm.manifest.taxonomy
    for prediction in tiny_bilstm.predictor.predict(texts):
        probabilities = 1 / (1 + np.exp(-prediction.scores))
        fields, subjects = (probabilities[level] for level in taxonomy.levels)
        assert subjects.sum() == pytest.approx(1, abs=1e-3)
        assert fields == pytest.approx(subjects.reshape(2, 2).sum(axis=1), abs=1e-3)


def test_unseen_words_are_classified_by_their_subwords(tiny_bilstm):
    taxonomy = tiny_bilstm.manifest.taxonomy
    for subject, text in {
        FISH: "salmonoid trawlerman herringbone " * 4,
        TAX: "excisable nontaxpayer refundable " * 4,
    }.items():
        features = tiny_bilstm.preparer.prepare(text, "en")
        assert len(features.arrays["unseen"]) == 4
        [prediction] = tiny_bilstm.predictor.predict([features])
        assert prediction.scores[taxonomy.index[subject]] == prediction.scores[taxonomy.levels[1]].max()


def test_support_points_at_the_passage_behind_each_label_and_adds_up_to_its_score(tiny_bilstm):
    features = tiny_bilstm.preparer.prepare(f"{law(FISH, words=45)}\n{law(TAX, words=45)}", "en")
    [prediction] = tiny_bilstm.predictor.predict([features])
    assert len(features.passages) == 2
    for passage, path in [(0, FISH), (0, FISH[:1]), (1, TAX)]:
        node = tiny_bilstm.manifest.taxonomy.index[path]
        assert prediction.support(node).argmax() == passage
        assert prediction.support(node).sum() == pytest.approx(
            1 / (1 + np.exp(-prediction.scores[node])), abs=1e-4
        )


def test_a_text_ten_times_as_long_takes_no_more_room_and_is_read_to_its_end(tiny_bilstm):
    paragraph = law(FISH) + "\n"
    long, longer = (tiny_bilstm.preparer.prepare(paragraph * n, "en") for n in (1_000, 10_000))
    assert len(longer.arrays["windows"]) == pytest.approx(len(long.arrays["windows"]), rel=0.01)
    assert longer.coverage == pytest.approx(200_000 / (10_000 * len(paragraph)), rel=0.01)
    assert (longer.passages[0, 0], longer.passages[-1, 1]) == (0, 10_000 * len(paragraph) - 1)


def test_serving_on_a_cpu_does_not_import_torch(tiny_bilstm):
    script = (
        "import sys, pathlib; from lexstream.pipelines.models.bundle import Bundle;"
        "bundle = Bundle.open(pathlib.Path(sys.argv[1]));"
        "bundle.predictor.predict([bundle.preparer.prepare('herring', 'en')]);"
        "sys.exit('torch' in sys.modules)"
    )
    without_card = os.environ | {"CUDA_VISIBLE_DEVICES": ""}
    assert (
        subprocess.run([sys.executable, "-c", script, tiny_bilstm.folder], env=without_card).returncode == 0
    )


def test_another_simplemma_is_refused_by_name(tiny_bilstm):
    bundle = Bundle.open(tiny_bilstm.folder)
    bundle.manifest.text.simplemma = "1.1"
    with pytest.raises(BundleError, match=r"needs simplemma 1\.1"):
        bundle.preparer.prepare("cod", "en")
