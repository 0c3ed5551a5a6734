"""What an encoder bundle holds.

layout.json                      a `Layout`
tokenizer.json
tower-N/config.json, model.safetensors    the encoder, as transformers saves it
tower-N/heads.safetensors        `Heads`
tower-N/probe.safetensors        windows, and the plain model's states for them
tower-0/exits.safetensors        the `Estimator` of each exit, if the layout has exits

With int8 weights, each large matrix of the encoder and the heads has NAME.scales beside it.
"""

from pathlib import Path
from typing import Literal

from pydantic import BaseModel

from lexstream.pipelines.models.bundle import VersionedFile
from lexstream.pipelines.models.encoder.recipe import EncoderRecipe, Loss
from lexstream.pipelines.models.encoder.runtimes import NetworkSpec

TOKENIZER = "tokenizer.json"
HEADS = "heads.safetensors"


class ExitPlan(BaseModel):
    """Where the encoder may stop on a CPU, and how sure it must be of a window to do so."""

    layers: list[int]
    depth: int  # the number of all layers
    least_certainty: float


class Layout(VersionedFile):
    """The networks of an encoder bundle, and their loss."""

    FILE = "layout.json"

    version: Literal[1, 2] = 1  # 2 has int8 weights or exits
    loss: Loss
    towers: list[NetworkSpec]  # the stored name of the networks
    exits: ExitPlan | None = None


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
