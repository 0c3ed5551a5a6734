"""What an encoder bundle holds.

layout.json                      a `Layout`
tokenizer.json
tower-N/config.json, model.safetensors    the encoder, as transformers saves it
tower-N/heads.safetensors        `Heads`
tower-N/probe.safetensors        windows, and the plain model's states for them

With int8 weights, each large matrix of the encoder and the heads has NAME.scales beside it.
"""

from pathlib import Path
from typing import Literal

from lexstream.pipelines.models.bundle import VersionedFile
from lexstream.pipelines.models.encoder.recipe import EncoderRecipe, Loss
from lexstream.pipelines.models.encoder.runtimes import NetworkSpec

TOKENIZER = "tokenizer.json"
HEADS = "heads.safetensors"


class Layout(VersionedFile):
    """The networks of an encoder bundle, and their loss."""

    FILE = "layout.json"

    version: Literal[1, 2] = 1  # 2 has int8 weights
    loss: Loss
    towers: list[NetworkSpec]  # the stored name of the networks


def network_folder(folder: Path, number: int) -> Path:
    return folder / f"tower-{number}"


def network_specs(recipe: EncoderRecipe, depth: int, n_layers: int) -> list[NetworkSpec]:
    levels, pooling = list(range(depth)), recipe.pooling
    if recipe.variant == "vanilla":
        return [
            NetworkSpec(levels=[level], taps=[n_layers], pooling=pooling, pooler=True) for level in levels
        ]
    last_n = [max(n_layers - depth + 1 + level, 1) for level in levels]
    taps = last_n if recipe.variant == "label-augmented" else [n_layers] * depth
    return [NetworkSpec(levels=levels, taps=taps, pooling=pooling, pooler=False)]
