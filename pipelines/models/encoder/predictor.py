"""Windows to scores, and to the passages behind each score."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Self

import numpy as np
from safetensors.numpy import load_file

from pipelines.models.base import Features, Floats, Prediction
from pipelines.models.encoder.decoding import PathDecoder
from pipelines.models.encoder.layout import HEADS, Layout, network_folder
from pipelines.models.encoder.runtimes.selection import choose_runtime
from pipelines.models.encoder.runtimes.windows import Window, from_arrays, shares
from schemas.taxonomy import Taxonomy


@dataclass
class Heads:
    """Head n gives `weights[n] @ (features[n] - centre[n]) + biases[n]`."""

    weights: list[Floats]
    biases: list[Floats]
    centre: Floats  # (taps, width): the features of the average training text
    pooler: tuple[Floats, Floats] | None

    @classmethod
    def read(cls, folder: Path) -> Self:
        arrays = load_file(folder / HEADS)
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
        """(rows, the nodes of the network's levels)"""
        heads = enumerate(zip(self.weights, self.biases, strict=True))
        return np.hstack([features[:, n] @ weight.T + bias for n, (weight, bias) in heads])


class EncoderPredictor:
    def __init__(self, folder: Path, taxonomy: Taxonomy) -> None:
        layout = Layout.read(folder)
        folders = [network_folder(folder, number) for number in range(len(layout.towers))]
        self.taxonomy = taxonomy
        self.runtimes = list(map(choose_runtime, folders, layout.towers))
        self.heads = list(map(Heads.read, folders))
        self.decode = PathDecoder(taxonomy, layout.loss)
        self.head_of = {
            level: (network, head)
            for network, spec in enumerate(layout.towers)
            for head, level in enumerate(spec.levels)
        }

    def predict(self, texts: Sequence[Features]) -> list[Prediction]:
        if not texts:
            return []
        documents = [from_arrays(text.arrays) for text in texts]
        windows = [window for document in documents for window in document]
        states = [runtime(windows) for runtime in self.runtimes]
        bounds = np.cumsum([0, *map(len, documents)])
        weights = np.concatenate([shares(document) for document in documents])
        logits = [_logits(*network, weights, bounds) for network in zip(self.heads, states, strict=True)]
        return [
            Prediction(scores, partial(self._support, text, [network[start:end] for network in states]))
            for text, scores, start, end in zip(
                texts, self.decode(np.hstack(logits)), bounds, bounds[1:], strict=False
            )
        ]

    def _support(self, text: Features, states: list[list[Floats]], node: int) -> Floats:
        """Each passage's part in the logit that the node's head gives."""
        level = len(self.taxonomy.nodes[node].path) - 1
        network, head = self.head_of[level]
        heads, windows = self.heads[network], from_arrays(text.arrays)
        direction = heads.weights[head][node - self.taxonomy.levels[level].start]
        parts = [
            share * _share_out(window, heads.features(state)[:, head] @ direction)
            for window, share, state in zip(windows, shares(windows), states[network], strict=True)
        ]
        totals = np.bincount(text.arrays["owners"], np.concatenate(parts), len(text.passages))
        return totals.astype(np.float32)


def _logits(heads: Heads, states: list[Floats], weights: Floats, bounds: np.ndarray) -> Floats:
    """Averaging windows shortens their features. The heads were trained on single windows, and would then
    favour common labels, so each document's features get their windows' length back.
    """
    features = heads.features(np.stack([state[0] for state in states])) * weights[:, None, None]
    means = np.add.reduceat(features, bounds[:-1])
    lengths = np.add.reduceat(np.linalg.norm(features, axis=2), bounds[:-1])
    return heads.logits(means * (lengths / np.linalg.norm(means, axis=2).clip(min=1e-12))[..., None])


def _share_out(window: Window, logits: Floats) -> Floats:
    """A window's logit among its pieces: each gets more as its own tokens, read by the same head, score more.

    With mean pooling and no pooler this is exact, since the window's logit is the mean of the pieces'.
    """
    whole, pieces = logits[0], logits[1:]
    sizes = window.pieces / len(window.tokens)
    parts: Floats = sizes * (whole + pieces - sizes @ pieces)
    return parts
