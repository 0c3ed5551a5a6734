from types import SimpleNamespace

import numpy as np
import pytest
from huggingface_hub import constants

from lexstream.pipelines.corpora import read_corpus
from lexstream.pipelines.errors import CorpusError
from lexstream.pipelines.models.encoder import preset
from lexstream.pipelines.recipes import load_recipe
from lexstream.pipelines.training.train import train_bundle
from lexstream.schemas.taxonomy import Taxonomy
from tests.support.greek_legal_code import write_parquet_sample
from tests.support.toy_encoder import toy_rows

REVISION = "0" * 40


@pytest.fixture
def cache(tmp_path, monkeypatch):
    """The data set's place in an empty Hugging Face cache, with the network off."""
    monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path))
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", True)
    return tmp_path / "datasets--AI-team-UoA--greek_legal_code"


def test_the_preset_is_label_augmented_greekbert():
    recipe = load_recipe("greek-legal-code")
    assert (recipe.encoder, recipe.variant) == ("nlpaueb/bert-base-greek-uncased-v1", "label-augmented")


def test_the_fetched_corpus_can_be_read_and_the_linear_recipe_takes_it(cache, tmp_path):
    write_parquet_sample(cache / "snapshots" / REVISION)
    (cache / "refs").mkdir()
    (cache / "refs" / "main").write_text(REVISION)

    rows = read_corpus(preset.fetch_corpus())

    assert len(rows) == 6
    assert len(train_bundle(load_recipe("linear"), rows, tmp_path / "linear").manifest.taxonomy.levels) == 3


@pytest.mark.usefixtures("cache")
def test_a_failed_download_says_what_to_do_instead():
    with pytest.raises(CorpusError, match="--corpus"):
        preset.fetch_corpus()


def reported(deviations):
    """The report's cells by line, for a model that gives a subject's namesake."""
    true, namesake = ("a", "b", "general"), ("a", "c", "general")
    towers = [{"validation_mean": [90, 80, 70], "validation_deviation": deviations}]
    manifest = SimpleNamespace(taxonomy=Taxonomy.from_paths([true, namesake]), metrics={"towers": towers})
    bundle = SimpleNamespace(manifest=manifest, rank=lambda rows: np.tile([1, 0, 1, 0, 1], (len(rows), 1)))

    report = preset.report(bundle, toy_rows([true]))

    return {line[:32].strip(): line[32:].split() for line in report}


def test_one_seed_is_reported_without_a_deviation():
    assert reported([None] * 3)["Validation, one seed"] == ["90.0", "80.0", "70.0"]


def test_a_subject_under_another_chapter_counts_by_flat_id_but_not_by_path():
    table = reported([0.1, 0.2, 0.3])
    assert table["R-precision"] == ["100.0", "0.0", "100.0"]
    assert table["R-precision by whole path"] == ["100.0", "0.0", "0.0"]
    assert table["Hierarchical F1"] == ["33.3"]
    assert table["Validation, over seeds"][:3] == ["90.0", "±", "0.1"]
