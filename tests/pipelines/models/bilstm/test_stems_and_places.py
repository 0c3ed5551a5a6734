"""What the built-in network adds to the thesis's: one table for all languages, and weights by place."""

import numpy as np
import pytest
import torch

from lexstream.pipelines.classification.classifier import Classifier
from lexstream.pipelines.errors import RecipeError
from lexstream.pipelines.models.bilstm.fitting import BagBatch, Examples
from lexstream.pipelines.models.bilstm.network import Network
from lexstream.pipelines.recipes import load_recipe
from lexstream.schemas.corpus import CorpusRow
from tests.support.toy_laws import SUBJECTS, law, train_tiny

FISH, FARMS, TAX, _ = SUBJECTS


@pytest.fixture(scope="module")
def by_stems(tmp_path_factory):
    out = tmp_path_factory.mktemp("stems") / "model"
    return train_tiny(out, glossaries="de", place_decay=1, opening_characters=1_000)


def best_subject(bundle, text, language="en"):
    row = CorpusRow(id="a", language=language, split="test", text=text, labels=[])
    taxonomy = bundle.manifest.taxonomy
    subjects = taxonomy.levels[1]
    return taxonomy.nodes[subjects][Classifier(bundle).rank([row])[0, subjects].argmax()].path


def test_what_is_learnt_in_english_holds_in_a_language_with_a_glossary(by_stems):
    assert by_stems.manifest.languages == ["de", "en"]
    assert best_subject(by_stems, "Weizen Gerste Traktor " * 3, "de") == FARMS
    assert best_subject(by_stems, "Kredit Darlehen Hypothek " * 3, "de") == ("Money", "Banks")


def test_the_opening_outweighs_as_much_text_further_on(by_stems):
    fish, tax = law(FISH, words=24), law(TAX, words=24)
    assert best_subject(by_stems, f"{fish} {tax}") == FISH
    assert best_subject(by_stems, f"{tax} {fish}") == TAX


def test_only_the_opening_is_read_and_coverage_says_so(by_stems):
    text = law(FISH, words=1_000)
    features = by_stems.preparer.prepare(text, "en")
    assert features.passages.max() <= 1_000
    assert features.coverage == pytest.approx(1_000 / len(text))


@pytest.mark.parametrize("text", ["", "qqq zzz"])
def test_a_text_without_a_known_stem_is_scored(by_stems, text):
    [prediction] = by_stems.predictor.predict([by_stems.preparer.prepare(text, "en")])
    assert np.isfinite(prediction.scores).all()
    assert not prediction.support(0).any()


def test_glossaries_refuse_the_keys_of_word_vectors():
    with pytest.raises(RecipeError, match="with `glossaries`"):
        load_recipe("bilstm", {"glossaries": "all", "embeddings": "aligned"})


def test_a_bag_holds_each_window_once_with_its_share():
    windows = [np.arange(1)[:, None], np.arange(10, 15)[:, None]]
    shares = [np.ones(1, np.float32), np.array([5, 4, 3, 2, 1], np.float32) / 15]
    bags = Examples(windows, shares, [[0], [1]], [1, 1]).draw(16, 3, np.random.default_rng(0))
    batch = BagBatch.of(bags)
    assert sorted(len(bag.windows) for bag in bags) == [1, 2, 3]
    assert sorted(batch.windows[:, 0]) == [0, 10, 11, 12, 13, 14]
    assert batch.shares.sum(axis=1) == pytest.approx(1)
    for bag in bags:
        assert bag.shares.argmax() == bag.windows[:, 0].argmin()


def test_a_label_is_right_by_any_class_under_it_in_whichever_cluster():
    network = Network(4, [2, 1], load_recipe("bilstm")).eval()
    vectors, shares = torch.randn(3, 2, 4), torch.tensor([[0.75, 0.25]])
    beneath = torch.tensor([[1.0, 0, 1], [0, 1, 0], [0, 0, 1]])  # the last class lies under the first
    chances = (shares @ network(vectors))[0]
    loss = network.loss(vectors, shares, torch.tensor([[1.0, 0, 0]]), beneath)
    assert loss.item() == pytest.approx(-(chances[0] + chances[2]).log().item())
