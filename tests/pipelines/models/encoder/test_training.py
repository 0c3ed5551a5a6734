import logging
import shutil

import numpy as np
import pytest
import torch
from safetensors.torch import load_file, save_file
from transformers import AutoModel

from lexstream.pipelines.classification.classifier import Classifier
from lexstream.pipelines.errors import RecipeError
from lexstream.pipelines.metrics.ranking import r_precision
from lexstream.pipelines.models.bundle import Bundle
from lexstream.pipelines.models.encoder import run
from lexstream.pipelines.models.encoder.layout import Layout, network_specs
from lexstream.pipelines.models.encoder.network import EncoderNetwork
from lexstream.pipelines.models.encoder.pretrained import load_encoder
from lexstream.pipelines.models.hardware import best_device
from lexstream.pipelines.training.train import train_bundle
from lexstream.schemas.documents import Document
from tests.support.toy_encoder import PATHS, random_windows, toy_encoder, toy_recipe, toy_rows, train_toy

PERFECT = [100.0, 100.0, 100.0]


def accuracy(bundle, rows=None):
    rows = [row for row in rows or toy_rows() if row.split == "test"]
    predictions = bundle.predictor.predict([bundle.preparer.prepare(row.text, "en") for row in rows])
    return r_precision(bundle.manifest.taxonomy, np.stack([p.scores for p in predictions]), rows)


def weights(folder):
    return {name: value.float() for name, value in load_file(folder / "model.safetensors").items()}


@pytest.mark.parametrize(
    ("variant", "layers"), [("label-augmented", [2, 3, 4]), ("fine-tuned", [4, 4, 4])], ids=str
)
def test_each_head_reads_the_cls_of_its_own_layer(encoder, variant, layers):
    recipe = toy_recipe(encoder, variant=variant, pooling="cls")
    tokens = random_windows([9])[0].tokens
    network = EncoderNetwork(
        load_encoder(recipe), *network_specs(recipe, depth=3, n_layers=4), [2, 4, 5], tokens
    ).eval()
    outputs = []
    for layer in network.encoder.encoder.layer:
        layer.register_forward_hook(lambda _module, _inputs, output: outputs.append(output))

    logits = network([tokens])

    for head, level_logits, layer in zip(network.heads, logits, layers, strict=True):
        torch.testing.assert_close(level_logits, head(outputs[layer - 1][:, 0].float()))


def test_vanilla_has_an_encoder_for_each_level_read_through_the_pretrained_pooler(encoder):
    recipe = toy_recipe(encoder, variant="vanilla", pooling="cls")
    specs, tokens = network_specs(recipe, depth=3, n_layers=4), random_windows([9])[0].tokens
    network = EncoderNetwork(load_encoder(recipe), specs[1], [4], tokens)
    stock = AutoModel.from_pretrained(encoder)(torch.tensor(tokens)[None]).pooler_output

    assert [spec.levels for spec in specs] == [[0], [1], [2]]
    torch.testing.assert_close(network.read([tokens])[:, 0], stock, atol=0.03, rtol=0)


@pytest.mark.parametrize(("depth", "taps"), [(1, [12]), (3, [10, 11, 12]), (5, [8, 9, 10, 11, 12])])
def test_a_taxonomy_of_depth_n_is_read_from_the_last_n_layers(encoder, depth, taps):
    assert network_specs(toy_recipe(encoder), depth, n_layers=12)[0].taps == taps


def test_training_starts_from_the_pretrained_weights_and_moves_them(encoder, bundle):
    before, after = weights(encoder), weights(bundle.folder / "tower-0")
    moved = {name: (after[name] - before[name]).abs().max() for name in before}

    assert max(moved.values()) < 0.005  # a fresh start would be 0.1 away
    assert moved["encoder.layer.0.attention.self.value.weight"] > 3e-4  # more than rounding


def test_an_encoder_with_missing_weights_is_refused(encoder, tmp_path):
    broken = shutil.copytree(encoder, tmp_path / "broken")
    kept = {name: value for name, value in weights(encoder).items() if "layer.3" not in name}
    save_file(kept, broken / "model.safetensors")
    with pytest.raises(RecipeError, match="lacks pretrained weights"):
        train_toy(broken, tmp_path / "out")


@pytest.mark.parametrize(
    "keys",
    [
        {},
        {"variant": "vanilla"},
        {"variant": "fine-tuned", "embedding_boost": 0, "token_dropout": 0, "layers": 1},
        {"loss": "sigmoid", "class_weights": True, "level_weights": "labels", "layers": 2},
        {"pooling": "cls", "fit_heads": False, "epochs": 15, "rates": [3e-3], "head_rate": 0.03, "layers": 2},
    ],
    ids=str,
)
def test_every_variant_learns_a_taxonomy_whose_paths_may_end_early(encoder, tmp_path, keys):
    assert min(accuracy(train_toy(encoder, tmp_path / "out", **keys))) >= 90


def test_documents_with_several_labels_get_the_sigmoid_loss(encoder, bundle, tmp_path):
    rows = toy_rows()
    for row, other in zip(rows[:12], rows[36:48], strict=True):
        row.text, row.labels = f"{row.text} {other.text}", row.labels + other.labels
    several = train_toy(encoder, tmp_path / "out", rows)

    assert (Layout.read(bundle.folder).loss, Layout.read(several.folder).loss) == ("softmax", "sigmoid")
    assert min(accuracy(several, rows)) >= 90


def test_a_corpus_without_validation_rows_trains(encoder, tmp_path):
    rows = [row for row in toy_rows() if row.split != "validation"]
    assert accuracy(train_toy(encoder, tmp_path / "out", rows)) == PERFECT


def test_one_seed_has_no_deviation(encoder, tmp_path):
    (tower,) = train_toy(encoder, tmp_path / "out", layers=1).manifest.metrics["towers"]
    assert set(tower["validation_deviation"]) == {None}


def test_the_best_rate_is_repeated_over_the_seeds(encoder, tmp_path):
    keys = {"rates": [1.0, 1e-4], "seeds": 2, "layers": 1}
    (network,) = train_toy(encoder, tmp_path / "out", **keys).manifest.metrics["towers"]
    runs = network["runs"]

    assert [(each["rate"], each["seed"]) for each in runs] == [(1.0, 0), (1e-4, 0), (1e-4, 1)]
    assert network["rate"] == 1e-4
    assert network["validation_mean"] == pytest.approx(np.mean([r["validation"] for r in runs[1:]], axis=0))


def test_the_best_epoch_is_kept_not_the_last(encoder, tmp_path, monkeypatch):
    step = run.TrainingRun.step

    def forget_in_the_second_epoch(self, batch, number):
        if number >= self.steps_per_epoch:
            torch.nn.init.zeros_(self.network.embeddings.weight)
        return step(self, batch, number)

    monkeypatch.setattr(run.TrainingRun, "step", forget_in_the_second_epoch)
    trained = train_toy(encoder, tmp_path / "out", epochs=2)

    assert trained.manifest.history[1]["validation_r_precision"] < 60
    assert trained.manifest.metrics["best_epoch"] == 1
    assert accuracy(trained) == PERFECT


def test_a_run_stopped_within_an_epoch_resumes_to_the_same_weights(encoder, bundle, tmp_path, monkeypatch):
    step, done, stop_at = run.TrainingRun.step, [], [6]

    def counted(self, batch, number):
        if number in stop_at:
            raise KeyboardInterrupt
        done.append(number)
        return step(self, batch, number)

    monkeypatch.setattr(run, "CHECKPOINT_SECONDS", 0)
    monkeypatch.setattr(run.TrainingRun, "step", counted)
    with pytest.raises(KeyboardInterrupt):
        train_toy(encoder, tmp_path / "out", epochs=2, dropout=0.1)
    stop_at.clear()
    done.clear()
    resumed = train_toy(encoder, tmp_path / "out", epochs=2, dropout=0.1)

    assert done == [0, 1, 2, 3, 6, 7]  # the estimate's steps, then those that were left
    assert resumed.manifest.checksums == bundle.manifest.checksums


def test_training_first_says_how_long_it_will_take(encoder, tmp_path, caplog):
    with caplog.at_level(logging.INFO, "lexstream.pipelines.models"):
        train_toy(encoder, tmp_path / "out", layers=1)
    first = next(record for record in caplog.records if record.name.startswith("lexstream.pipelines.models"))
    assert first.message.startswith("Training should take about")


def test_a_bundle_needs_neither_its_encoder_nor_its_first_place(tmp_path):
    encoder = toy_encoder(tmp_path / "encoder")
    train_toy(encoder, tmp_path / "out")
    shutil.rmtree(encoder)
    assert accuracy(Bundle.open((tmp_path / "out").rename(tmp_path / "moved"))) == PERFECT


def test_zero_shot_adds_the_taxonomy_files_labels_as_the_corpus_spells_them(encoder, tmp_path):
    codes = tmp_path / "codes.json"
    codes.write_text(
        '{"1": "tax", "1.1": "income", "2": "transport", "2.1": "air", "2.2": "rail", "2.2.1": "x"}'
    )
    rows = toy_rows([("1 tax", "1.1 income"), ("2 transport", "2.1 air")])
    nodes = train_toy(encoder, tmp_path / "out", rows, taxonomy=codes, zero_shot=True).manifest.taxonomy.nodes

    assert [node.id for node in nodes] == ["1", "2", "1.1", "2.1", "2.2"]
    assert nodes[-1].path == ("2 transport", "2.2 rail")


def test_a_label_without_training_documents_is_predicted_from_its_name(encoder, tmp_path):
    rows = [row for row in toy_rows() if row.split != "train" or row.labels != [PATHS[2]]]
    trained = train_toy(encoder, tmp_path / "out", rows, zero_shot=True)
    (prediction,) = trained.predictor.predict([trained.preparer.prepare("ferry sea ferry", "en")])
    taxonomy = trained.manifest.taxonomy

    assert prediction.scores[taxonomy.index[PATHS[2]]] == prediction.scores[taxonomy.levels[2]].max()


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"max_tokens": 67}, "reads at most 66"),
        ({"layers": 5}, "has 4"),
        ({"encoder": "./no/such/folder"}, "Cannot load the encoder ./no/such/folder"),
        ({"zero_shot": True, "label_names": False}, "needs `label_names`"),
        ({"rates": [1e30], "epochs": 2}, "diverged"),
    ],
    ids=str,
)
def test_a_recipe_that_cannot_work_says_why(encoder, tmp_path, keys, message):
    keys = {"encoder": encoder} | keys
    with pytest.raises(RecipeError, match=message):
        train_toy(out=tmp_path / "out", **keys)


def test_a_resumed_run_in_fp16_goes_on_with_its_gradient_scale(encoder, tmp_path, monkeypatch):
    step, scales = run.TrainingRun.step, []

    def stopped_once(self, batch, number):
        if number == 6:
            scales.append(self.scaler.get_scale())
            if len(scales) == 1:
                raise KeyboardInterrupt
        self.scaler.set_growth_interval(2)
        return step(self, batch, number)

    monkeypatch.setattr(run, "fast_dtype", lambda _: torch.float16)
    monkeypatch.setattr(run, "CHECKPOINT_SECONDS", 0)
    monkeypatch.setattr(run.TrainingRun, "step", stopped_once)
    with pytest.raises(KeyboardInterrupt):
        train_toy(encoder, tmp_path / "out", epochs=2)
    train_toy(encoder, tmp_path / "out", epochs=2)

    assert scales[0] == scales[1] != 2.0**16


def test_unlabelled_texts_get_the_linear_models_scores_and_test_texts_stay_out(
    encoder, tmp_path, monkeypatch
):
    rows, wanted, seen = toy_rows(), run.NetworkTask.wanted, {}
    new = rows[0].model_copy(update={"id": "new", "text": "transport air pilot pilot", "labels": []})
    copies = [row.model_copy(update={"id": f"copy-{row.id}", "labels": []}) for row in rows]

    def recorded(task, examples):
        targets = wanted(task, examples)
        seen.update({id(e): own for e, own in zip(examples, targets, strict=True) if not e.labels})
        return targets

    monkeypatch.setattr(run.NetworkTask, "wanted", recorded)
    bundle = train_bundle(toy_recipe(encoder), rows, tmp_path / "out", unlabelled=[new, *copies])

    (targets,), index = seen.values(), bundle.manifest.taxonomy.index
    assert 1 > targets[index["transport", "air", "pilot"]] > 0.5 > targets[index["tax",]]
    assert "new" not in bundle.manifest.trained_on


def test_a_multilingual_encoder_may_read_languages_that_it_has_no_rows_in(encoder, tmp_path):
    bundle = train_toy(encoder, tmp_path / "out", further_languages=["el"])
    (found,) = Classifier(bundle).classify([Document(text="νομος περι φορων", language="el")])
    assert found.labels and not found.warnings


@pytest.mark.parametrize("attention", ["eager", "sdpa"])
def test_training_attends_to_no_padding_and_never_through_cudnn(encoder, attention):
    recipe, windows, allowed = toy_recipe(encoder), [window.tokens for window in random_windows([30, 4])], []
    pretrained = load_encoder(recipe)
    pretrained.set_attn_implementation(attention)
    pretrained.register_forward_pre_hook(lambda *_: allowed.append(torch.backends.cuda.cudnn_sdp_enabled()))
    network = EncoderNetwork(pretrained, *network_specs(recipe, 3, 4), [2, 4, 5], np.concatenate(windows))
    network.to(best_device())

    torch.testing.assert_close(network.read(windows)[1:], network.read(windows[1:]), atol=0.05, rtol=0)
    assert allowed == [False, False]
