import logging
import subprocess

import numpy as np
import pytest
from safetensors.numpy import load_file

from lexstream.pipelines.classification.classifier import Classifier
from lexstream.pipelines.embeddings.vectors import VECTOR_LENGTH, load_vectors
from lexstream.pipelines.errors import CorpusError, RecipeError
from lexstream.pipelines.metrics.ranking import r_precision
from lexstream.pipelines.models.bilstm import files
from lexstream.pipelines.models.bundle import Bundle
from tests.support.environment import LEXSTREAM
from tests.support.small_bundles import lead_over_commonest_label
from tests.support.toy_laws import SUBJECTS, TINY, corpus, law, train_tiny, write_corpus

FISH, FARMS, TAX, BANKS = SUBJECTS
BILINGUAL = corpus(("en", "de"))


def accuracy(bundle, rows=None):
    tested = [row for row in rows or corpus() if row.split == "test"]
    return r_precision(bundle.manifest.taxonomy, Classifier(bundle).rank(tested), tested)[-1]


def vectors_of(bundle):
    return load_vectors(bundle.folder / files.VECTORS)


def test_real_summaries_are_learnt_well_above_the_commonest_label(bilstm_bundle):
    assert lead_over_commonest_label(Bundle.open(bilstm_bundle)) >= 15


def test_similar_classes_share_a_specialist(tiny_bilstm):
    classes = tiny_bilstm.predictor.classes
    assert {frozenset(classes.paths[span]) for span in classes.spans} == {
        frozenset({FISH, FARMS}),
        frozenset({TAX, BANKS}),
    }
    assert accuracy(tiny_bilstm) == 100


def test_the_flat_variant_has_no_root(tmp_path):
    bundle = train_tiny(tmp_path / "model", clusters=1, pooling="last", shortcut="false", bag=1)
    assert not any(name.startswith("root") for name in load_file(bundle.folder / files.NETWORK))
    assert accuracy(bundle) == 100


@pytest.mark.parametrize("embeddings", ["monolingual", "substituted", "aligned"])
def test_one_model_serves_several_languages(tmp_path, embeddings):
    bundle = train_tiny(tmp_path / "model", BILINGUAL, "eu-summaries", embeddings=embeddings)
    assert bundle.manifest.languages == ["de", "en"]
    assert accuracy(bundle, BILINGUAL) == 100


@pytest.mark.parametrize("embeddings", ["substituted", "aligned"])
def test_languages_that_nothing_links_are_an_error(tmp_path, embeddings):
    rows = [row.model_copy(update={"id": row.id + row.language}) for row in BILINGUAL]
    with pytest.raises(RecipeError, match="Nothing links the words of"):
        train_tiny(tmp_path / "model", rows, embeddings=embeddings)


@pytest.mark.parametrize("trainable", [False, True])
def test_a_users_vectors_move_only_if_trainable(tmp_path, trainable):
    (tmp_path / "a.vec").write_text("herring 1 0\nzebra -1 0\nexcise 0 1\nviolin 0 -1\n")
    bundle = train_tiny(
        tmp_path / "model", vectors=tmp_path / "a.vec", trainable=str(trainable).lower(), epochs=1
    )
    space = vectors_of(bundle)["en"]
    assert (space.vector("excise").tolist() != [0, VECTOR_LENGTH]) == trainable
    assert space.vector("violin").tolist() == [0, -VECTOR_LENGTH]
    assert "mortgage" in space.words


def test_unlabelled_text_teaches_words_but_held_out_rows_do_not(tmp_path):
    (tmp_path / "texts").mkdir()
    (tmp_path / "texts/a.txt").write_text(f"The mackerel of the sea is in the {law(FISH)}\n" * 3)
    template = corpus()[0].model_dump(exclude={"id", "split", "text"})
    extra = [("new", "train", "sardine"), ("other", "test", "walrus"), ("Fish-10", "train", "narwhal")]
    rows = [
        type(BILINGUAL[0])(id=name, split=split, text=f"{word} " * 5, **template)
        for name, split, word in extra
    ]
    paths = f"{tmp_path / 'texts'},{write_corpus(tmp_path / 'more.jsonl', rows)}"
    words = vectors_of(train_tiny(tmp_path / "model", unlabelled=paths, epochs=1))["en"].words
    assert {"mackerel", "sardine", "walrus", "narwhal"}.intersection(words) == {"mackerel", "sardine"}


def test_resampling_trains_a_document_on_its_rarest_label_alone(tmp_path):
    rows = [row.model_copy(update={"labels": [*row.labels, ("Law",)]}) for row in corpus()]
    trained = {how: train_tiny(tmp_path / how, rows, resample=how, epochs=1) for how in ("rarest", "none")}
    assert set(trained["rarest"].predictor.classes.paths) == set(SUBJECTS)
    assert set(trained["none"].predictor.classes.paths) == {*SUBJECTS, ("Law",)}


def test_l2_shrinks_the_first_layers_input_weights(tmp_path, tiny_bilstm):
    penalised = train_tiny(tmp_path / "model", l2="0.04,0")
    free, shrunk = (
        np.abs(load_file(one.folder / files.NETWORK)["root.first.weight_ih_l0"]).mean()
        for one in (tiny_bilstm, penalised)
    )
    assert shrunk < free / 3


def test_training_stops_early_and_keeps_the_best_epoch(tmp_path):
    wrong = {FISH: TAX, TAX: FISH, FARMS: BANKS, BANKS: FARMS}
    rows = [
        row.model_copy(update={"labels": [wrong[row.labels[0]]]}) if row.split == "validation" else row
        for row in corpus()
    ]
    stopped, first = train_tiny(tmp_path / "a", rows, patience=2), train_tiny(tmp_path / "b", rows, epochs=1)
    assert len(stopped.manifest.history) == 3
    assert stopped.manifest.checksums[files.NETWORK] == first.manifest.checksums[files.NETWORK]


def test_the_seed_fixes_the_model(tmp_path, tiny_bilstm):
    assert train_tiny(tmp_path / "a").manifest.checksums == tiny_bilstm.manifest.checksums
    assert train_tiny(tmp_path / "b", seed=1).manifest.checksums != tiny_bilstm.manifest.checksums


def test_a_killed_run_resumes_and_ends_as_an_unbroken_one(tmp_path):
    keys = {"epochs": 8, "patience": 8}
    command = [LEXSTREAM, "train", "bilstm", "--corpus", write_corpus(tmp_path / "laws.jsonl", corpus())]
    command += [
        "--out",
        tmp_path / "killed",
        *(f"--set={key}={value}" for key, value in (TINY | keys).items()),
    ]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        next(line for line in process.stderr if line.startswith("Epoch 2"))
        process.kill()
    log = subprocess.run(command, stderr=subprocess.PIPE, text=True, check=True).stderr
    assert "Resuming after epoch" in log
    assert "Epoch 1:" not in log and "Building word vectors" not in log
    resumed, unbroken = Bundle.open(tmp_path / "killed"), train_tiny(tmp_path / "unbroken", **keys)
    assert resumed.manifest.history == unbroken.manifest.history
    assert resumed.manifest.checksums == unbroken.manifest.checksums


def test_a_class_with_one_example_warns_and_trains(tmp_path, caplog):
    lone = corpus()[0].model_copy(update={"id": "lone", "text": "satellite orbit", "labels": [("Space",)]})
    with caplog.at_level(logging.WARNING):
        bundle = train_tiny(tmp_path / "model", [*corpus(), lone])
    assert "Space" in caplog.text
    assert ("Space",) in bundle.predictor.classes.paths
    assert accuracy(bundle) == 100


def test_two_short_rows_are_enough_to_train(tmp_path):
    rows = [
        row.model_copy(update={"text": row.labels[0][1]}) for row in corpus() if row.id in ("Fish-0", "Tax-0")
    ]
    assert Classifier(train_tiny(tmp_path / "model", rows, epochs=1)).rank(rows).shape == (2, 4)


@pytest.mark.parametrize(
    ("keys", "cause"),
    [
        ({"stride": 9}, "would skip words"),
        ({"vectors": "a.vec", "embeddings": "substituted"}, "learns its own vectors"),
        ({"vectors": "a.vec", "unlabelled": "texts"}, "already learnt"),
        ({"vectors": "a.vec,b.vec"}, "a name such as cc.en.300.vec"),
        ({"dictionary": "en-de.txt"}, "a `dictionary` needs"),
        ({"unlabelled": "nowhere"}, "nowhere does not exist"),
    ],
)
def test_keys_that_cannot_work_are_an_error_naming_the_cause(tmp_path, keys, cause):
    with pytest.raises(RecipeError, match=cause):
        train_tiny(tmp_path / "model", **keys)


def test_a_corpus_without_words_is_an_error(tmp_path):
    rows = [row.model_copy(update={"text": f"§ {n} of the"}) for n, row in enumerate(corpus())]
    with pytest.raises(CorpusError, match="no words to learn from"):
        train_tiny(tmp_path / "model", rows)
