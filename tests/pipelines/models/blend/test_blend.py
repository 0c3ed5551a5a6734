"""A blend, against members that each know what the other does not."""

import json
import shutil
from dataclasses import replace
from itertools import compress

import numpy as np
import pytest
from prometheus_client import REGISTRY
from typer.testing import CliRunner

from lexstream.pipelines.classification.classifier import Classifier
from lexstream.pipelines.errors import CorpusError, RecipeError
from lexstream.pipelines.metrics.ranking import r_precision
from lexstream.pipelines.models.blend.serving import Mixture, moved
from lexstream.pipelines.models.bundle import BUILT_IN, Bundle
from lexstream.pipelines.recipes import load_recipe
from lexstream.pipelines.training.train import train_bundle
from lexstream.schemas.corpus import CorpusRow
from lexstream.schemas.documents import Document
from lexstream.workers.cli.app import app
from tests.support.bench import Bench
from tests.support.toy_encoder import toy_encoder, toy_rows
from tests.support.toy_laws import train_tiny

WORDS = {"air": "airport pilot", "sea": "harbour ferry", "tax": "invoice levy", "farm": "cattle wheat"}
FILLER = "The authorities shall ensure that these rules apply."


def rows_with(telling, split="train", count=12, language="en"):
    """Only the `telling` classes have their words."""
    return [
        CorpusRow(
            id=f"{split}-{name}-{number}",
            language=language,
            split=split,
            text=f"{FILLER} {words * (name in telling)} Number {split} {number}.",
            labels=[(name,)],
        )
        for name, words in WORDS.items()
        for number in range(count)
    ]


VALIDATION, TEST = rows_with(WORDS, "validation"), rows_with(WORDS, "test")


def linear(folder, name, rows):
    return train_bundle(load_recipe("linear", {"name": name}), rows, folder / name)


def blend(out, bundles, rows=VALIDATION + TEST, **keys):
    folders = ",".join(str(member.folder) for member in bundles)
    return train_bundle(load_recipe("blend", {"members": folders} | keys), rows, out / "blend")


def accuracy(bundle):
    return r_precision(bundle.manifest.taxonomy, Classifier(bundle).rank(TEST), TEST)[0]


@pytest.fixture(scope="module")
def halves(tmp_path_factory):
    folder = tmp_path_factory.mktemp("halves")
    known = {"transport": ["air", "sea"], "economy": ["tax", "farm"]}
    return [linear(folder, name, rows_with(own) + VALIDATION) for name, own in known.items()]


def test_it_beats_its_members_and_says_what_each_adds(halves, tmp_path):
    bundle = blend(tmp_path, halves)

    assert [accuracy(each) for each in (*halves, bundle)] == [75, 75, 100]
    first, second = bundle.manifest.metrics["members"]
    assert (first["name"], first["alone"], first["without"]) == ("transport", [75], [75])
    assert first["weights"][0] + second["weights"][0] == pytest.approx(1, abs=1e-3)
    assert bundle.manifest.trained_on == halves[0].manifest.trained_on


def test_a_member_that_misleads_gets_little_weight(tmp_path):
    rows = rows_with(WORDS)
    shifted = [row.model_copy(update={"labels": rows[n - 12].labels}) for n, row in enumerate(rows)]
    members = [linear(tmp_path, "wrong", shifted), linear(tmp_path, "right", rows + VALIDATION)]

    bundle = blend(tmp_path, members)

    assert Mixture.read(bundle.folder).weights[0][0] < 1 / 3
    assert accuracy(bundle) == 100


def test_given_shares_take_the_place_of_fitted_weights(halves, tmp_path):
    assert Mixture.read(blend(tmp_path, halves, shares="3,1").folder).weights == [[0.75], [0.25]]
    with pytest.raises(RecipeError, match="one number for each of the 2 members"):
        blend(tmp_path, halves, shares="1")


def test_evidence_comes_from_the_member_that_knows_and_outlives_its_folder(halves, tmp_path):
    copies = [Bundle.open(shutil.copytree(each.folder, tmp_path / each.folder.name)) for each in halves]
    bundle = blend(tmp_path, copies)
    for copy in copies:
        shutil.rmtree(copy.folder)
    text = f"{FILLER * 9}\nEach invoice shows the levy.\n{FILLER * 9}"

    (label,) = Classifier(bundle).classify([Document(text=text, language="en")])[0].labels

    assert label.path == ["tax"]
    assert "invoice" in label.evidence[0].text


def test_a_cascade_asks_the_later_members_only_about_what_the_first_doubts(halves, tmp_path):
    bundle = blend(tmp_path, halves, cascade="0.5")
    texts = [bundle.preparer.prepare(row.text, "en") for row in TEST]

    _, opinions = bundle.decoder.ask(texts)

    assert {row.labels[0][0] for row, own in zip(TEST, opinions, strict=True) if 1 in own} == {"tax", "farm"}
    assert accuracy(bundle) == 100


@pytest.fixture(scope="module")
def network(tmp_path_factory):
    return train_tiny(tmp_path_factory.mktemp("network") / "bundle", rows_with(WORDS) + VALIDATION)


def test_only_doubtful_texts_are_prepared_for_a_network_and_sent_to_it(halves, network, tmp_path):
    folder = blend(tmp_path, [halves[0], network], cascade="0.5").folder
    on_cpu, on_device, publishing = (Classifier(Bundle.open(folder)) for _ in range(3))
    documents = [Document(text=row.text, language="en") for row in TEST]
    features = [on_cpu.prepare(document) for document in documents]

    travel = on_cpu.need_device(features)

    assert {row.labels[0][0] for row in compress(TEST, travel)} == {"tax", "farm"}
    assert [any(key.startswith("1/") for key in text.arrays) for (text,) in features] == travel
    doubtful = [[replace(text, draft=None)] for (text,) in compress(features, travel)]
    lighter = [on_cpu.for_device(own) for own in doubtful]
    assert all(key.startswith("1/") for (text,) in lighter for key in text.arrays)
    of_doubtful = iter(publishing.decide(doubtful, on_device.states(lighter)))
    found = [
        next(of_doubtful) if does else on_cpu.decide([own])[0]
        for own, does in zip(features, travel, strict=True)
    ]
    assert not any(
        "predictor" in vars(each.bundle.decoder.members[1].bundle) for each in (on_cpu, publishing)
    )
    expected = on_device.rank(TEST).max(axis=1)
    assert [verdict.ranking[0][0][1] for (verdict,) in found] == pytest.approx(expected, abs=1e-4)
    assert ["bilstm" in verdict.families for (verdict,) in found] == travel


def test_nested_families_are_listed_and_count_the_documents_they_saw(
    halves, network, tmp_path, new_system, redis
):
    later = blend(tmp_path / "later", [halves[1], network])
    cascade = blend(tmp_path, [halves[0], later], name="cascade", cascade="0.5")
    bench = Bench(new_system(redis=redis, routes=[{"models": [str(cascade.folder)]}]))
    shown = json.loads(bench.system.run("models", "show", cascade.folder, "--json").stdout)
    assert shown["families"] == ["blend", "linear", "bilstm"]

    def counts():
        labels = ({"model": "cascade", "family": family} for family in shown["families"])
        return [REGISTRY.get_sample_value("lexstream_family_documents_total", each) for each in labels]

    sure, doubted = (next(row for row in TEST if row.labels == [(name,)]).text for name in ("air", "tax"))
    bench.put("sure.txt", sure)
    assert counts() == [1, 1, 0]
    bench.put("doubted.txt", doubted)
    assert counts() == [2, 2, 1]
    bench.system.configure(routes=[{"models": [str(cascade.folder)], "articles": True}])
    (result,) = bench.put("articles.txt", f"Taxes\nArticle 1\n{doubted}\nArticle 2\n{doubted}")
    assert len(result["segments"]) >= 2 and counts() == [3, 3, 2]


def test_a_label_or_language_that_one_member_lacks_is_left_to_the_other(tmp_path):
    rows = rows_with(WORDS)
    german = [row.model_copy(update={"language": "de"}) for row in rows]
    members = [linear(tmp_path, "three", rows[:36]), linear(tmp_path, "both", rows + german)]
    classifier = Classifier(blend(tmp_path, members, cascade="0.5"))

    found = classifier.classify([Document(text=WORDS["sea"], language="de")])[0]

    assert classifier.bundle.manifest.languages == ["de", "en"]
    assert (found.labels[0].path, found.warnings) == (["sea"], [])
    assert ("farm",) in classifier.taxonomy.index


def test_the_first_members_glossaries_keep_other_languages_from_seeming_off_topic(tmp_path):
    starter = Bundle.open(BUILT_IN / "eu-directory")
    bundle = train_bundle(load_recipe("blend", {"members": "eu-directory,eu-directory"}), [], tmp_path / "b")
    text = "Règlement établissant des règles communes pour l'indemnisation des passagers aériens."

    own, blended = (
        Classifier(b).classify([Document(text=text, language="fr")])[0] for b in (starter, bundle)
    )

    assert [label.id for label in blended.labels] == [label.id for label in own.labels]
    assert [warning.code for warning in blended.warnings] == ["uncalibrated"]


def test_rows_that_a_member_trained_on_or_that_are_for_testing_fit_nothing(halves, tmp_path):
    rows = rows_with(WORDS) + TEST
    assert blend(tmp_path, halves, rows).manifest.is_uncalibrated
    cascade = blend(tmp_path, halves, rows, cascade="0.3")
    assert cascade.manifest.is_uncalibrated and accuracy(cascade) == 100  # both halves are asked


def test_members_with_other_taxonomies_are_refused(halves, tmp_path):
    with pytest.raises(RecipeError, match="transport and other have different taxonomies"):
        blend(tmp_path, [halves[0], linear(tmp_path, "other", toy_rows()[:24] + toy_rows()[36:])])


def test_a_corpus_with_other_labels_is_refused_before_anything_is_trained(halves, tmp_path):
    rows = [row.model_copy(update={"labels": [(f"other {row.labels[0][0]}",)]}) for row in VALIDATION]
    with pytest.raises(CorpusError, match="none of the corpus's labels"):
        blend(tmp_path, halves, rows)
    with pytest.raises(RecipeError, match="transport has none of the corpus's labels"):
        blend(tmp_path, [], rows, members=f"encoder,{halves[0].folder}")


def test_the_command_trains_the_members_and_the_manifest_can_train_them_again(tmp_path):
    corpus, rows = tmp_path / "laws.jsonl", toy_rows()
    corpus.write_text("".join(row.model_dump_json() + "\n" for row in rows))
    encoder = toy_encoder(tmp_path / "encoder")
    keys = [f"encoder.encoder={encoder}", "encoder.max_tokens=32", "encoder.epochs=1", "linear.c=10"]

    result = CliRunner().invoke(
        app,
        ["train", "blend", f"--corpus={corpus}", f"--out={tmp_path / 'a'}", *(f"--set={k}" for k in keys)],
    )

    assert result.exit_code == 0, result.output
    assert "Of the others" in result.output
    first = Bundle.open(tmp_path / "a")
    again = train_bundle(first.recipe, rows, tmp_path / "b")
    assert again.manifest.recipe == first.manifest.recipe
    assert [member["family"] for member in again.manifest.recipe["members"]] == ["linear", "encoder"]
    assert again.manifest.recipe["members"][1]["max_tokens"] == 32


def test_a_recipe_file_names_members_beside_itself_or_spells_them_out(halves, tmp_path):
    shutil.copytree(halves[0].folder, tmp_path / "trained")
    (tmp_path / "mine.toml").write_text('family = "linear"\nbalance = 0')
    (tmp_path / "mix.toml").write_text(
        'family = "blend"\nmembers = ["trained", "mine.toml", {family = "bilstm"}]'
    )

    folder, mine, inline = load_recipe(str(tmp_path / "mix.toml"), {"bilstm.epochs": "2"}).members

    assert (folder, mine["balance"], inline["epochs"]) == (tmp_path / "trained", 0, 2)
    with pytest.raises(RecipeError, match=r"no member named encoder\. It trains: mine, bilstm"):
        load_recipe(str(tmp_path / "mix.toml"), {"encoder.layers": "3"})


def test_a_bare_key_goes_to_the_members_that_have_it():
    keys = {"c": "2", "balance": "0.1", "bilstm.balance": "0.9", "seed": "3"}
    recipe = load_recipe("eu-directory", keys)
    linear, network = recipe.members
    assert (linear["c"], linear["balance"], network["balance"], recipe.seed) == ([2], 0.1, 0.9, 3)
    with pytest.raises(RecipeError, match="colour: unknown key"):
        load_recipe("eu-directory", {"colour": "red"})


def test_support_moves_to_other_passages_by_shared_characters():
    spans, others = np.array([[0, 10], [20, 30]]), np.array([[0, 5], [5, 25], [25, 40], [40, 50]])
    assert moved(np.array([2.0, -4.0]), spans, others).tolist() == [1, -1, -2, 0]
