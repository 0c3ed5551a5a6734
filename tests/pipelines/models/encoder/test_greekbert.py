"""A tiny checkpoint that is laid out as GreekBERT's."""

import json

import pytest

from lexstream.pipelines.classification.classifier import Classifier
from lexstream.pipelines.models.bundle import BUILT_IN, Bundle
from lexstream.pipelines.models.encoder import run
from lexstream.schemas.documents import Document
from tests.support.environment import shared
from tests.support.toy_encoder import VOCABULARY, toy_greekbert, train_toy
from tests.support.toy_topics import classified, text_on, train_topics

KEYS = {"epochs": 2, "dropout": 0.1, "strip_accents": True}


@pytest.fixture(scope="module")
def greekbert(tmp_path_factory):
    return toy_greekbert(tmp_path_factory.mktemp("greekbert"))


@pytest.fixture(scope="module")
def unbroken(greekbert, tmp_path_factory):
    return train_toy(greekbert, tmp_path_factory.mktemp("unbroken"), **KEYS)


def test_it_trains_and_serves_without_a_pickle(unbroken):
    (result,) = Classifier(unbroken).classify([Document(text="transport sea ferry", language="en")])
    tokens = unbroken.preparer.prepare("ΝΟΜΟΣ περί φόρων", "el").arrays["tokens"]

    assert result.ranking[2][0].path == ["transport", "sea", "ferry"]
    assert [VOCABULARY[token] for token in tokens] == ["[CLS]", "νομος", "περι", "φορων", "[SEP]"]
    assert {path.suffix for path in unbroken.folder.rglob("*.*")} == {".json", ".npz", ".safetensors"}


def test_a_killed_run_resumes_to_the_weights_of_an_unbroken_one(greekbert, unbroken, tmp_path, monkeypatch):
    step, done = run.TrainingRun.step, []

    def killed_once(self, batch, number):
        done.append(number)
        if done.count(6) == 1 and number == 6:
            raise KeyboardInterrupt
        return step(self, batch, number)

    monkeypatch.setattr(run, "CHECKPOINT_SECONDS", 0)
    monkeypatch.setattr(run.TrainingRun, "step", killed_once)
    with pytest.raises(KeyboardInterrupt):
        train_toy(greekbert, tmp_path / "out", **KEYS)
    resumed = train_toy(greekbert, tmp_path / "out", **KEYS)

    assert (done.count(5), done[-2:]) == (1, [6, 7])
    assert resumed.manifest.checksums == unbroken.manifest.checksums


def test_a_topics_model_can_read_with_it(greekbert, tmp_path):
    result = classified(train_topics(tmp_path, greekbert), text_on("Taxation", named=True))
    assert result.ranking[0][0].path == ["Taxation"]


def test_the_manuals_command_replaces_the_built_in_greek_topics_and_keeps_its_ids(greekbert, new_system):
    system = new_system()
    corpus = shared("data/glc-sample")
    small = [f"encoder={greekbert}", "layers=1", "max_tokens=32", "epochs=1", "rates=2e-5", "batch_size=256"]
    law = system.folder / "law.txt"
    law.write_text(
        json.loads((corpus / "train.jsonl").read_bytes().splitlines()[0])["text"], encoding="utf-8"
    )

    command = ["train", "greek-legal-code", "--set", "name=greek-topics", "--promote", "--out", "greekbert"]
    system.run(*command, "--corpus", corpus, *(f"--set={each}" for each in small))
    result = json.loads(system.run("classify", law, "--json").stdout)

    trained, built_in = (
        Bundle.open(own).manifest for own in (system.folder / "greekbert", BUILT_IN / "greek-topics")
    )
    assert (result["model"]["name"], result["model"]["version"]) == ("greek-topics", trained.version)
    ids = {node.path: node.id for node in trained.taxonomy.nodes}
    assert {node.path: node.id for node in built_in.taxonomy.nodes}.items() <= ids.items()
    assert built_in.version in system.run("models", "rollback", "greek-topics").stdout
