import copy
import subprocess
import sys

import numpy as np
import pytest
import torch
from safetensors.torch import load_file

from pipelines.errors import BundleError
from pipelines.models.bilstm import files
from pipelines.models.bilstm.network import Network
from pipelines.models.bilstm.predictor import LEAST_ROUTED, Batching, ServedNetwork
from pipelines.models.bundle import Bundle
from pipelines.models.hardware import best_device
from tests.support.toy_laws import SUBJECTS, law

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


@pytest.mark.parametrize(
    ("dtype", "least_routed", "tolerance"),
    [
        (torch.float32, 0, 1e-5),
        (torch.float32, LEAST_ROUTED, LEAST_ROUTED),
        (torch.float16, 0, 0.01),
        (torch.bfloat16, 0, 0.04),
    ],
)
def test_batched_routing_agrees_with_the_whole_network_on_one_document(
    tiny_bilstm, texts, dtype, least_routed, tolerance
):
    predictor, network = copy.copy(tiny_bilstm.predictor), network_of(tiny_bilstm)
    batching = Batching(best_device().type, dtype, windows_per_pass=5, windows_per_batch=20)
    predictor.served = ServedNetwork(network_of(tiny_bilstm), batching)
    for text, found in zip(texts, predictor.window_probabilities(texts, least_routed), strict=True):
        vectors = np.concatenate([predictor.table, text.arrays["unseen"]])[text.arrays["windows"].T]
        assert found == pytest.approx(network(torch.tensor(vectors)).detach().numpy(), abs=tolerance)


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


def test_preparing_does_not_import_torch(tiny_bilstm):
    script = (
        "import sys, pathlib; from pipelines.models.bundle import Bundle;"
        "Bundle.open(pathlib.Path(sys.argv[1])).preparer.prepare('herring', 'en');"
        "sys.exit('torch' in sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", script, tiny_bilstm.folder]).returncode == 0


def test_another_simplemma_is_refused_by_name(tiny_bilstm):
    bundle = Bundle.open(tiny_bilstm.folder)
    bundle.manifest.text.simplemma = "1.1"
    with pytest.raises(BundleError, match=r"needs simplemma 1\.1"):
        bundle.preparer.prepare("cod", "en")
