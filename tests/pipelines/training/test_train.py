import shutil

import numpy as np
import pytest

from lexstream.pipelines.classification.classifier import Classifier
from lexstream.pipelines.errors import BundleError, CorpusError
from lexstream.pipelines.models.bundle import Bundle
from lexstream.pipelines.models.linear import FAMILY
from lexstream.pipelines.training.train import scratch_folder
from lexstream.schemas.documents import Document
from tests.support.toy_directory import AIR, FISH, RAIL, VAT, text_about, toy_rows, train_toy


@pytest.fixture
def jobs(monkeypatch):
    """Every job that the linear family is given."""
    seen, train = [], FAMILY.train
    monkeypatch.setattr(FAMILY, "train", lambda job: seen.append(job) or train(job))
    return seen


def test_a_family_never_sees_a_test_row(tmp_path, jobs):
    bundle = train_toy(tmp_path / "model")
    (job,) = jobs
    assert ({row.split for row in job.train}, {row.split for row in job.validation}) == (
        {"train"},
        {"validation"},
    )
    assert bundle.manifest.trained_on == sorted(row.id for row in job.train)


def test_only_the_bundle_is_left_and_all_of_it_is_as_readable_as_its_manifest(tmp_path):
    bundle = train_toy(tmp_path / "model")
    assert list(tmp_path.iterdir()) == [bundle.folder]
    assert len({path.stat().st_mode for path in bundle.folder.iterdir()}) == 1


def test_one_class_is_an_error_naming_it(tmp_path):
    with pytest.raises(CorpusError, match=r"only one class, 07 Transport > 07\.40 Air"):
        train_toy(tmp_path / "model", toy_rows([AIR]) + toy_rows([VAT], train=0))


def test_a_corpus_without_the_recipes_language_is_an_error(tmp_path):
    with pytest.raises(CorpusError, match="no labelled row in de"):
        train_toy(tmp_path / "model", languages="de")


def test_a_class_with_one_example_warns_and_is_learned(tmp_path, caplog):
    bundle = train_toy(tmp_path / "model", toy_rows([AIR, VAT]) + toy_rows([FISH], train=1, validation=0))
    assert "very few examples will be learned poorly: 04 Fisheries (1)" in caplog.text
    (result,) = Classifier(bundle).classify([Document(text=text_about(FISH), language="en")])
    assert result.ranking[0][0].id == "04"


def test_a_class_whose_rows_are_all_held_out_is_named(tmp_path, caplog):
    train_toy(tmp_path / "model", toy_rows([AIR, VAT]) + toy_rows([FISH], train=0))
    assert "all their rows are in validation or test: 04 Fisheries." in caplog.text


def test_without_a_validation_split_some_training_rows_calibrate(tmp_path, jobs):
    bundle = train_toy(tmp_path / "model", toy_rows([AIR, VAT], train=60, validation=0))
    held_out = {row.id for row in jobs[0].validation}
    assert bundle.manifest.calibration
    assert held_out and held_out.isdisjoint(bundle.manifest.trained_on)


def test_a_corpus_too_small_to_calibrate_warns_and_still_decides(tmp_path, caplog):
    bundle = train_toy(tmp_path / "model", toy_rows([AIR, RAIL, VAT], train=5, validation=0))
    assert "scores stay uncalibrated" in caplog.text
    (result,) = Classifier(bundle).classify([Document(text=text_about(RAIL), language="en")])
    assert [label.id for label in result.labels] == ["07.20"]


def test_a_failed_run_keeps_the_old_bundle_and_resumes_only_on_the_same_data(tmp_path, monkeypatch):
    old = train_toy(tmp_path / "model")
    found = []

    def die(job):
        found.append([path.name for path in job.checkpoints.iterdir()])
        (job.checkpoints / "epoch-1").touch()
        raise KeyboardInterrupt

    monkeypatch.setattr(FAMILY, "train", die)
    for rows in (toy_rows(), toy_rows(), toy_rows(train=17)):
        with pytest.raises(KeyboardInterrupt):
            train_toy(tmp_path / "model", rows)
    assert found == [[], ["epoch-1"], []]
    assert Bundle.open(tmp_path / "model").manifest == old.manifest


def test_a_bundle_is_replaced_and_the_same_seed_gives_the_same_model(tmp_path):
    train_toy(tmp_path / "a", toy_rows([AIR, VAT]))
    first, second = (Classifier(train_toy(tmp_path / name)).rank(toy_rows()) for name in "ab")
    np.testing.assert_array_equal(first, second)


@pytest.mark.parametrize("name", ["notes.txt", "manifest.json"])
def test_a_folder_that_is_no_bundle_is_left_alone(tmp_path, name):
    (tmp_path / name).write_text("{}")
    with pytest.raises(BundleError, match="not a bundle"):
        train_toy(tmp_path)
    assert (tmp_path / name).read_text() == "{}"


def test_a_bundle_with_a_users_file_in_it_is_left_alone(tmp_path):
    folder = train_toy(tmp_path / "model").folder
    shutil.copy(__file__, folder / "notes.txt")
    with pytest.raises(BundleError, match="other files"):
        train_toy(folder)
    assert (folder / "notes.txt").exists()


def test_two_runs_cannot_write_one_folder(tmp_path):
    with scratch_folder(tmp_path / "model"), pytest.raises(BundleError, match="Another training"):
        train_toy(tmp_path / "model")
