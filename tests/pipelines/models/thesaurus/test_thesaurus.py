import gzip
import json

import numpy as np
import pytest

from lexstream.pipelines.classification.classifier import Classifier
from lexstream.pipelines.errors import RecipeError
from lexstream.pipelines.evaluation.evaluate import evaluate
from lexstream.pipelines.models.thesaurus import training
from lexstream.pipelines.models.thesaurus.predictor import SIGNALS
from lexstream.pipelines.recipes import load_recipe
from lexstream.pipelines.training.train import train_bundle
from lexstream.schemas.documents import Document
from tests.support.toy_directory import AIR, FISH, RAIL, VAT, text_about, toy_rows

NUMBERS = {AIR: "48", RAIL: "4811", VAT: "7", FISH: "c_1a"}  # the first two are also a domain's and a group's


def concept(group, name, synonyms=()):
    return {"microthesaurus": group, "pref": {"en": name}, "alt": {"en": synonyms}}


THESAURUS = {
    "domains": {"48": {"en": "TRANSPORT"}, "24": {"en": "FINANCE"}},
    "microthesauri": {"4811": {"en": "modes"}, "2446": {"en": "revenue"}, "2416": {"en": "banks"}},
    "concepts": {
        "48": concept("4811", "aircraft"),
        "4811": concept("4811", "railway"),
        "9": concept("4811", "cable car", ["aerial ropeway"]),
        "7": concept("2446", "turnover levy"),
        "c_1a": concept("2446", "herring quota"),
        "8": concept("2416", "savings bank"),
    },
}


def numbered_rows(**counts):
    return [
        row.model_copy(update={"labels": [(NUMBERS[row.labels[0]],)]}) for row in toy_rows(NUMBERS, **counts)
    ]


def train(folder, rows):
    (folder / "thesaurus.json.gz").write_bytes(gzip.compress(json.dumps(THESAURUS).encode()))
    recipe = load_recipe("eurovoc", {"taxonomy": str(folder / "thesaurus.json.gz"), "glossaries": "de"})
    return train_bundle(recipe, rows, folder / "model")


@pytest.fixture(scope="module")
def bundle(tmp_path_factory):
    return train(tmp_path_factory.mktemp("thesaurus"), numbered_rows())


def named_in(bundle, text):
    reader = bundle.predictor.reader
    mentions = reader.names.mentions(bundle.preparer.prepare(text, "en").arrays["words"])
    return {bundle.manifest.taxonomy.nodes[node].id for node in reader.names.nodes[mentions.names]}


def test_every_concept_is_a_label_and_no_two_labels_share_an_id(bundle):
    paths = {node.id: node.path for node in bundle.manifest.taxonomy.nodes}
    assert len(paths) == len(bundle.manifest.taxonomy.nodes) == 11
    assert paths["9"] == ("48 TRANSPORT", "4811 modes", "9 cable car")
    assert [paths[id_][-1] for id_ in ("domain-48", "48", "mt-4811")] == [
        "48 TRANSPORT",
        "48 aircraft",
        "4811 modes",
    ]


def test_a_corpus_of_bare_concept_numbers_trains_and_evaluates(bundle):
    found = evaluate(bundle, numbered_rows())
    assert (found.r_precision, found.warnings) == ([100, 100, 100], [])


@pytest.mark.parametrize(
    ("text", "ids"),
    [
        ("Cable cars", {"9"}),
        ("Ropeways that are aerial", {"9"}),
        ("Levies on turnover, and quotas for herring", {"7", "c_1a"}),
        ("A cable may snap during winter storms, damaging a car", set()),
        ("", set()),
    ],
)
def test_a_name_is_found_in_any_order_and_number_but_not_scattered(bundle, text, ids):
    assert named_in(bundle, text) == ids


def test_a_concept_without_examples_is_found_by_a_synonym_which_is_its_evidence(bundle):
    title = "Regulation on aerial ropeways"
    document = Document(text=f"{title}\n{'Each authority shall ensure measures. ' * 30}", language="en")
    (result,) = Classifier(bundle).classify([document])
    assert result.ranking[-1][0].id == "9"
    (prediction,) = bundle.predictor.predict([features := bundle.preparer.prepare(document.text, "en")])
    node = [node.id for node in bundle.manifest.taxonomy.nodes].index("9")
    assert len(features.passages) > 1
    assert np.flatnonzero(prediction.support(node)).tolist() == [0]


@pytest.mark.parametrize("text", ["", "1 2 3", "zzzz"])
def test_a_text_without_a_known_word_gets_finite_scores(bundle, text):
    (prediction,) = bundle.predictor.predict([bundle.preparer.prepare(text, "en")])
    assert np.isfinite(prediction.scores).all()


def test_the_ranker_learns_which_signal_matters_whatever_its_scale():
    signals = np.random.default_rng(0).normal(size=(6_000, len(SIGNALS))).astype(np.float32)
    truth = signals[:, 3] > 1
    signals[:, 3], signals[:, 0] = 2_000 + 50 * signals[:, 3], 7
    weights, bias = training.fit_ranker(signals, truth)
    assert np.mean((signals @ weights + bias > 0) == truth) > 0.97


def test_enough_validation_rows_teach_the_ranker(tmp_path, monkeypatch, caplog):
    monkeypatch.setattr(training, "FEWEST_EXAMPLES", 20)
    bundle = train(tmp_path, numbered_rows(validation=40))
    (result,) = Classifier(bundle).classify([Document(text=text_about(FISH), language="en")])
    assert result.ranking[-1][0].id == "c_1a"
    assert "fixed weights" not in caplog.text


def test_a_label_that_the_thesaurus_lacks_is_left_out_with_a_warning(tmp_path, caplog):
    rows = [row.model_copy(update={"labels": [*row.labels, ("8 o'clock",)]}) for row in numbered_rows()]
    assert len(train(tmp_path, rows).manifest.taxonomy.nodes) == 11
    assert "the taxonomy lacks: 1, such as 8 o'clock" in caplog.text


def test_a_bundles_manifest_serves_as_the_thesaurus(bundle, tmp_path):
    recipe = load_recipe("eurovoc", {"taxonomy": str(bundle.folder / "manifest.json"), "glossaries": "de"})
    again = train_bundle(recipe, numbered_rows(), tmp_path / "again")
    assert again.manifest.checksums == bundle.manifest.checksums


def test_a_cut_thesaurus_file_is_an_error_that_names_it(tmp_path):
    (tmp_path / "cut.json.gz").write_bytes(gzip.compress(json.dumps(THESAURUS).encode())[:50])
    with pytest.raises(RecipeError, match=r"cut\.json\.gz"):
        train_bundle(
            load_recipe("eurovoc", {"taxonomy": str(tmp_path / "cut.json.gz")}), [], tmp_path / "model"
        )


def test_without_a_thesaurus_the_corpus_gives_the_labels_and_their_names(tmp_path):
    (tmp_path / "own.toml").write_text('family = "thesaurus"')
    bundle = train_bundle(load_recipe(str(tmp_path / "own.toml")), toy_rows(), tmp_path / "model")
    assert evaluate(bundle, toy_rows()).r_precision == [100, 100]
