"""A tower's trained heads, applied with numpy to the states that any runtime gives."""

from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np
from safetensors.numpy import load_file

from pipelines.models.encoder.layout import HEADS
from pipelines.models.encoder.windows import Floats


@dataclass
class Heads:
    """Head n gives `weights[n] @ (features[n] - centre[n]) + biases[n]`."""

    weights: list[Floats]
    biases: list[Floats]
    centre: Floats  # (taps, width): the features of the average training text
    pooler: tuple[Floats, Floats] | None

    @classmethod
    def read(cls, tower: Path) -> Self:
        arrays = load_file(tower / HEADS)
        heads = range(len(arrays["centre"]))
        return cls(
            weights=[arrays[f"heads.{n}.weight"] for n in heads],
            biases=[arrays[f"heads.{n}.bias"] for n in heads],
            centre=arrays["centre"],
            pooler=(arrays["pooler.weight"], arrays["pooler.bias"]) if "pooler.weight" in arrays else None,
        )

    def features(self, states: Floats) -> Floats:
        """(rows, taps, width), centred."""
        if self.pooler:
            weight, bias = self.pooler
            states = np.tanh(np.tensordot(states, weight.T, 1) + bias)
        return states - self.centre

    def logits(self, features: Floats) -> Floats:
        """(rows, the nodes of the tower's levels)"""
        heads = enumerate(zip(self.weights, self.biases, strict=True))
        return np.hstack([features[:, n] @ weight.T + bias for n, (weight, bias) in heads])
