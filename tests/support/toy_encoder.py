"""Encoders of a few thousand random weights, and a corpus that they can learn in a second."""

import tempfile

import numpy as np
import torch
from transformers import AutoConfig, AutoModel, BertTokenizer

from lexstream.pipelines.models import recipe_from
from lexstream.pipelines.models.encoder.runtimes import Window
from lexstream.pipelines.training.train import train_bundle
from lexstream.schemas.corpus import CorpusRow

PATHS = [
    ("transport", "air", "pilot"),
    ("transport", "air", "airport"),
    ("transport", "sea", "ferry"),
    ("tax", "excise", "tobacco"),
    ("tax", "excise", "alcohol"),
    ("tax", "income"),
]
FILLER = ["the", "member", "states", "shall", "ensure", "that", "article", "applies"]
GREEK = ["νομος", "περι", "φορων"]
SPECIAL = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]"]
VOCABULARY = [*SPECIAL, *sorted({name for path in PATHS for name in path}), *FILLER, *GREEK, "rail", "."]
SHAPE = {"hidden_size": 32, "num_hidden_layers": 4, "num_attention_heads": 4, "intermediate_size": 64}


def toy_encoder(folder, model_type="bert", **settings):
    """Saved as a pretrained one is. Biases and norms are random too, so that a runtime cannot omit one."""
    torch.manual_seed(0)
    fields = {"vocab_size": len(VOCABULARY), "max_position_embeddings": 66, "pad_token_id": 0}
    encoder = AutoModel.from_config(AutoConfig.for_model(model_type, **(fields | SHAPE | settings)))
    for name, weight in encoder.named_parameters():
        weight.data += torch.randn_like(weight) * (1 if "word_embeddings" in name else 0.1)
    encoder.save_pretrained(folder)
    BertTokenizer({word: number for number, word in enumerate(VOCABULARY)}).save_pretrained(folder)
    return folder


def toy_greekbert(folder):
    """Laid out as a conversion from TensorFlow: a pickle with old names, in which dense weights are
    transposed views, and no tokenizer but vocab.txt.
    """
    with tempfile.TemporaryDirectory() as usual:
        encoder = AutoModel.from_pretrained(toy_encoder(usual))
    weights = {"cls.predictions.bias": torch.zeros(len(VOCABULARY))}
    for name, weight in encoder.state_dict().items():
        is_dense = weight.ndim == 2 and "embeddings" not in name
        old_name = name.replace("LayerNorm.weight", "LayerNorm.gamma").replace(
            "LayerNorm.bias", "LayerNorm.beta"
        )
        weights[f"bert.{old_name}"] = weight.T.contiguous().T if is_dense else weight
    encoder.config.save_pretrained(folder)
    torch.save(weights, folder / "pytorch_model.bin")
    (folder / "vocab.txt").write_text("\n".join(VOCABULARY), encoding="utf-8")
    return folder


def toy_text(path, random):
    return " ".join(random.permutation([*path, *path, *random.choice(FILLER, random.integers(2, 6))]))


def toy_rows(paths=PATHS, tests=2):
    random = np.random.default_rng(0)
    splits = ["train"] * 8 + ["validation"] * 2 + ["test"] * tests
    return [
        CorpusRow(
            id=f"{path[-1]}-{n}", language="en", split=split, text=toy_text(path, random), labels=[path]
        )
        for path in paths
        for n, split in enumerate(splits)
    ]


def toy_recipe(encoder, **keys):
    defaults = {"name": "toy", "family": "encoder", "max_tokens": 32, "epochs": 1, "rates": [1e-4]}
    return recipe_from(defaults | {"encoder": str(encoder)} | keys)


def train_toy(encoder, out, rows=None, **keys):
    return train_bundle(toy_recipe(encoder, **keys), rows or toy_rows(), out)


def random_windows(lengths, vocabulary=len(VOCABULARY), piece=5):  # noqa: B008
    random = np.random.default_rng(0)
    return [
        Window(
            random.integers(len(SPECIAL), vocabulary, length, np.int32),
            np.bincount(np.arange(length) // piece).astype(np.int32),
        )
        for length in lengths
    ]
