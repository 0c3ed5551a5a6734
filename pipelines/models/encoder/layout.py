"""What an encoder bundle holds.

layout.json                      a `Layout`
tokenizer.json
tower-N/config.json, model.safetensors    the encoder, as transformers saves it
tower-N/heads.safetensors        `Heads`
tower-N/probe.safetensors        windows, and the plain model's states for them
"""

from pathlib import Path
from typing import Literal, Self

from pydantic import BaseModel, ValidationError

from pipelines.errors import BundleError
from pipelines.models.encoder.recipe import EncoderRecipe, Loss, Pooling

LAYOUT = "layout.json"
TOKENIZER = "tokenizer.json"
HEADS = "heads.safetensors"
PROBE = "probe.safetensors"


class Wiring(BaseModel):
    """One tower: an encoder, and the levels that it predicts."""

    levels: list[int]  # from 0
    taps: list[int]  # for each of them, the layer that its head reads; layer 1 is the first
    pooling: Pooling
    pooler: bool


class Layout(BaseModel):
    version: Literal[1] = 1
    loss: Loss
    towers: list[Wiring]

    @classmethod
    def read(cls, folder: Path) -> Self:
        try:
            return cls.model_validate_json((folder / LAYOUT).read_bytes())
        except ValidationError as error:
            raise BundleError(f"The bundle {folder} has a newer format. Upgrade lexstream.") from error


def tower_folder(folder: Path, number: int) -> Path:
    return folder / f"tower-{number}"


def wire(recipe: EncoderRecipe, depth: int, n_layers: int) -> list[Wiring]:
    levels, pooling = list(range(depth)), recipe.pooling
    if recipe.variant == "vanilla":
        return [Wiring(levels=[level], taps=[n_layers], pooling=pooling, pooler=True) for level in levels]
    last_n = [max(n_layers - depth + 1 + level, 1) for level in levels]
    taps = last_n if recipe.variant == "label-augmented" else [n_layers] * depth
    return [Wiring(levels=levels, taps=taps, pooling=pooling, pooler=False)]
