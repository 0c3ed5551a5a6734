"""Real pretrained encoders, loaded by name as a user would."""

import pytest
from transformers import AutoTokenizer

from lexstream.pipelines.corpora import read_corpus
from lexstream.pipelines.models.bundle import Bundle
from lexstream.pipelines.models.encoder.runtimes.plain import PlainRuntime
from lexstream.pipelines.recipes import load_recipe
from lexstream.pipelines.training.train import train_bundle
from tests.support.environment import shared
from tests.support.small_bundles import lead_over_commonest_label

MULTILINGUAL = [
    pytest.param("google-bert/bert-base-multilingual-cased", marks=pytest.mark.long),
    "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2",
]
FISHING = "Fishing vessels must land all catches, and quotas protect fish stocks in the North Sea fisheries."
PROCEDURE = "This text applies from the twentieth day following that of its publication, in its entirety."


@pytest.fixture(scope="module")
def small(encoder_bundle):
    return Bundle.open(encoder_bundle)


def test_the_small_encoder_is_far_above_always_answering_the_commonest_label(small):
    assert lead_over_commonest_label(small) >= 15


@pytest.mark.parametrize("place", [0, 1, 2])
def test_the_passage_behind_a_label_has_the_most_support(small, place):
    paragraphs = [f"{PROCEDURE} {PROCEDURE}"] * 2
    paragraphs.insert(place, f"{FISHING} {FISHING}")
    text = "\n".join(paragraphs)
    features = small.preparer.prepare(text, "en")
    (prediction,) = small.predictor.predict([features])
    (fisheries,) = (n for n, node in enumerate(small.manifest.taxonomy.nodes) if "FISHERIES" in node.path[0])

    start, end = features.passages[prediction.support(fisheries).argmax()]
    assert text[start:end] == paragraphs[place]


@pytest.mark.parametrize("name", MULTILINGUAL)
def test_the_preset_trains_on_the_greek_legal_code_and_reports_beside_the_thesis(name, tmp_path):
    overrides = {"encoder": name, "layers": "1", "max_tokens": "32", "epochs": "1", "rates": "2e-5"}
    # Without the built-in model's thousands of labels, whose names would take minutes to learn.
    recipe = load_recipe("greek-legal-code", overrides).model_copy(update={"taxonomy": None})
    rows = read_corpus(sorted(shared("data/glc-sample").glob("*.jsonl")))
    bundle = train_bundle(recipe, rows, tmp_path / "out")
    lines = [line.split() for line in bundle.family.report(bundle, rows)]

    assert lines[0] == ["2", "test", "documents", "volume", "chapter", "subject"]
    assert ["Thesis,", "R-precision", "(Table", "9)", "88.7", "87.4", "86.7"] in lines
    assert not isinstance(bundle.predictor.runtimes[0], PlainRuntime)
    text = "περι απαγορευσεως της χρησεως των χρωματων"
    tokens = bundle.preparer.prepare(text, "el").arrays["tokens"]
    assert tokens.tolist() == AutoTokenizer.from_pretrained(name)(text)["input_ids"]
