"""A bundle's weights: how they are stored, and how the tuned runtimes rebuild a BERT from them."""

import json
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray
from safetensors.numpy import load_file, save_file

from lexstream.pipelines.models.base import Floats

WEIGHTS = "model.safetensors"
SCALES = ".scales"  # follows an int8 matrix's name
LARGE = 1_024  # numbers in a matrix
FROM_AFTER_PADDING = {"bert": False, "camembert": True, "roberta": True, "xlm-roberta": True}  # positions
MODEL_TYPES = FROM_AFTER_PADDING.keys()
EXPECTED = {"hidden_act": "gelu", "position_embedding_type": "absolute", "is_decoder": False}


class StoredArray(NamedTuple):
    """An array as small as it is on disk, so that only the rows in use need to be widened."""

    values: NDArray[Any]
    scales: Floats | None = None  # of each row, if the values are int8

    @classmethod
    def rounded(cls, matrix: Floats, largest: int = 127) -> Self:
        """As int8, in which each row's largest magnitude becomes `largest`."""
        scales = np.maximum(np.abs(matrix).max(axis=1), 1e-12) / largest
        return cls(np.rint(matrix / scales[:, None]).astype(np.int8), scales)

    def floats(self, rows: NDArray[np.int32] | slice = slice(None)) -> Floats:
        values = self.values[rows].astype(np.float32)
        if self.scales is not None:
            values *= self.scales[rows, None]
        return values


def read_arrays(file: Path) -> dict[str, StoredArray]:
    arrays = load_file(file)
    names = [name for name in arrays if not name.endswith(SCALES)]
    return {name: StoredArray(arrays[name], arrays.get(name + SCALES)) for name in names}


def rewrite_as_int8(file: Path) -> None:
    arrays = {}
    for name, stored in read_arrays(file).items():
        if name.endswith(".weight") and stored.values.ndim == 2 and stored.values.size >= LARGE:
            stored = StoredArray.rounded(stored.floats())
        arrays[name] = stored.values
        if stored.scales is not None:
            arrays[name + SCALES] = stored.scales
    save_file(arrays, file)


class UnknownEncoderError(Exception):
    """The tuned runtimes cannot rebuild this encoder."""


class Affine(NamedTuple):
    """The weights of one linear map or layer norm."""

    weight: Floats  # (out, in), or (width,) for a layer norm
    bias: Floats


class Layer(NamedTuple):
    """The weights of one transformer layer."""

    query: Affine
    key: Affine
    value: Affine
    attention_out: Affine
    attention_norm: Affine
    up: Affine
    down: Affine
    out_norm: Affine


LAYER_PARTS = (
    "attention.self.query",
    "attention.self.key",
    "attention.self.value",
    "attention.output.dense",
    "attention.output.LayerNorm",
    "intermediate.dense",
    "output.dense",
    "output.LayerNorm",
)


class BertWeights:
    """The weights of an encoder that computes as BERT does."""

    def __init__(self, folder: Path) -> None:
        config = json.loads((folder / "config.json").read_bytes())
        if config["model_type"] not in MODEL_TYPES:
            raise UnknownEncoderError(f"encoders of the type {config['model_type']}")
        for key, expected in EXPECTED.items():
            if config.get(key, expected) != expected:
                raise UnknownEncoderError(f"encoders whose {key} is {config[key]}")
        arrays = read_arrays(folder / WEIGHTS)

        def affine(name: str) -> Affine:
            return Affine(*(arrays[f"{name}.{part}"].floats() for part in Affine._fields))

        first = config["pad_token_id"] + 1 if FROM_AFTER_PADDING[config["model_type"]] else 0
        positions = arrays["embeddings.position_embeddings.weight"].floats()[first:]
        self.words = arrays["embeddings.word_embeddings.weight"]  # as stored: it may be most of the model
        self.positions = positions + arrays["embeddings.token_type_embeddings.weight"].floats()[0]
        self.embedding_norm = affine("embeddings.LayerNorm")
        self.layers = [
            Layer(*(affine(f"encoder.layer.{number}.{part}") for part in LAYER_PARTS))
            for number in range(config["num_hidden_layers"])
        ]
        self.n_heads, self.epsilon = config["num_attention_heads"], config["layer_norm_eps"]


def joined(*parts: Affine) -> Affine:
    """One projection that gives the outputs of several, side by side."""
    return Affine(np.concatenate([p.weight for p in parts]), np.concatenate([p.bias for p in parts]))
