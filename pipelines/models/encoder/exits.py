"""Lets the encoder stop at the layer at which a window's answer is settled.

At each exit, a linear map estimates the states that the heads read from those of the layers so far. If the
heads are sure of that estimate, it stands for the real states. Being linear, it also keeps the evidence: a
window's estimate is the mean of its pieces'.
"""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from lexstream.pipelines.models.base import Floats
from lexstream.pipelines.models.encoder.decoding import PathDecoder
from lexstream.pipelines.models.encoder.heads import NUMPY, Heads
from lexstream.pipelines.models.encoder.layout import ExitPlan
from lexstream.pipelines.models.encoder.runtimes import cut
from lexstream.pipelines.models.encoder.runtimes.weights import read_arrays

EXITS = "exits.safetensors"
# Of a few words, the estimate is sure and often wrong. So short a window costs little in full.
LEAST_TOKENS = 64


class Estimator(NamedTuple):
    """A linear map of low rank, from the states of the first layers to those of the tapped ones."""

    narrow: Floats  # (rank, layers so far * width)
    widen: Floats  # (taps * width, rank)
    bias: Floats  # (taps * width,)

    def __call__(self, rows: Floats) -> Floats:
        """(rows, layers so far, width) to (rows, taps, width)."""
        estimate = rows.reshape(len(rows), -1) @ self.narrow.T @ self.widen.T + self.bias
        return estimate.reshape(len(rows), -1, rows.shape[2])

    @staticmethod
    def names(layer: int) -> list[str]:
        """Those of its fields in the file."""
        return [f"{layer}.narrow.weight", f"{layer}.widen.weight", f"{layer}.bias"]


class Exits:
    """Decides which windows leave the encoder at each exit."""

    def __init__(self, folder: Path, plan: ExitPlan, decode: PathDecoder) -> None:
        arrays = read_arrays(folder / EXITS)
        self.layers: Sequence[int] = plan.layers
        self.depth, self.threshold = plan.depth, plan.least_certainty
        self.heads, self.decode = Heads(folder, NUMPY), decode
        self.estimators = {
            layer: Estimator(*(arrays[name].floats() for name in Estimator.names(layer)))
            for layer in plan.layers
        }

    def settled(self, so_far: Sequence[Floats], lengths: Sequence[int]) -> dict[int, Floats]:
        layer = so_far[0].shape[1]
        estimates = self.estimators[layer](np.concatenate(so_far))
        by_window = cut(estimates, list(map(len, so_far)))
        certainties = self.certainties(np.stack([own[0] for own in by_window]), layer, lengths)
        return {n: own for n, own in enumerate(by_window) if certainties[n] >= self.threshold}

    def certainties(self, pooled: Floats, layer: int, lengths: Sequence[int]) -> Floats:
        """For each window, how sure its answer is, for the share of the layers that could still change it.

        A level is as sure as its least sure label, or less if no label is likely. The two deepest count.
        """
        log_odds = self.decode(self.heads.logits(pooled))
        levels = [log_odds[:, level] for level in self.decode.levels[-2:]]
        by_level = [np.minimum(own.max(axis=1), np.abs(own).min(axis=1)) for own in levels]
        certainties = np.mean(by_level, axis=0) / (1 - layer / self.depth)
        return np.where(np.array(lengths) >= LEAST_TOKENS, certainties, -np.inf)
