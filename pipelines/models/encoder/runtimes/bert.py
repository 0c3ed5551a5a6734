"""The weights of an encoder that computes as BERT does, for the tuned runtimes to rebuild it from."""

import json
from pathlib import Path
from typing import NamedTuple

import numpy as np

from lexstream.pipelines.models.base import Floats
from lexstream.pipelines.models.encoder.runtimes.stored import WEIGHTS, read_arrays

FROM_AFTER_PADDING = {"bert": False, "camembert": True, "roberta": True, "xlm-roberta": True}  # positions
MODEL_TYPES = FROM_AFTER_PADDING.keys()
EXPECTED = {"hidden_act": "gelu", "position_embedding_type": "absolute", "is_decoder": False}


class UnknownEncoderError(Exception):
    pass


class Affine(NamedTuple):
    weight: Floats  # (out, in), or (width,) for a layer norm
    bias: Floats


class Layer(NamedTuple):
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
