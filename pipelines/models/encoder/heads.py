"""The trained heads, which turn an encoder's states into logits.

They run on the encoder's device, since what leaves them is a fraction of the size of the states. They use
only what numpy and torch spell alike, so that one code runs on a card and, without torch, on a CPU.
"""

from collections.abc import Sequence
from pathlib import Path
from types import ModuleType
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from lexstream.pipelines.models.encoder.layout import HEADS
from lexstream.pipelines.models.encoder.runtimes import Window, shares
from lexstream.pipelines.models.encoder.runtimes.weights import read_arrays

CANDIDATES = 64  # of a level, for each text: the labels for which there can be evidence
ROWS_AT_ONCE = 2_048  # each has a logit for every label until its candidates are picked

Array = Any  # numpy's or torch's


class HeadBackend(NamedTuple):
    """The library that computes the heads, and its device."""

    library: ModuleType
    device: Any
    output_dtype: Any  # of the logits

    def array(self, values: Array, dtype: Any = None) -> Array:
        return self.library.asarray(values, dtype=dtype, device=self.device)

    def to_host(self, values: Array) -> NDArray[Any]:
        return np.asarray(self.library.asarray(values, device="cpu"))


NUMPY = HeadBackend(np, "cpu", np.float32)


class Rows(NamedTuple):
    """Which rows of a runtime's states belong to which text."""

    pooled: Array  # (texts, most windows): the row of each window's pooled state
    shares: Array  # (texts, most windows): each window's share in its text, and 0 where it has no more
    texts: Array  # of each row

    @classmethod
    def of(cls, texts: Sequence[Sequence[Window]], backend: HeadBackend) -> Self:
        counts = np.array([len(windows) for windows in texts])
        sizes = np.array([1 + len(window.pieces) for windows in texts for window in windows])
        places = np.arange(counts.max())
        exists = places < counts[:, None]
        first_windows = counts.cumsum() - counts
        first_rows = sizes.cumsum() - sizes
        pooled = first_rows[first_windows[:, None] + places * exists]  # padded with the text's first window
        padded_shares = np.zeros(exists.shape, np.float32)
        padded_shares[exists] = np.concatenate(list(map(shares, texts)))
        owners = np.repeat(np.repeat(np.arange(len(texts)), counts), sizes)
        return cls(*map(backend.array, (pooled, padded_shares, owners)))


class Heads:
    """Each level's linear head. Head n gives `weights[n] @ (features[n] - centre[n]) + biases[n]`."""

    def __init__(self, folder: Path, backend: HeadBackend) -> None:
        arrays = {name: backend.array(own.floats()) for name, own in read_arrays(folder / HEADS).items()}
        self.backend = backend
        self.centre = arrays["centre"]  # (taps, width): the average training text's features
        self.weights = [arrays[f"heads.{n}.weight"] for n in range(len(self.centre))]
        self.biases = [arrays[f"heads.{n}.bias"] for n in range(len(self.centre))]
        self.pooler = (arrays["pooler.weight"], arrays["pooler.bias"]) if "pooler.weight" in arrays else None

    def __call__(self, states: Array, rows: Rows) -> list[Array]:
        """The fields of a `HeadOutput` for each head in turn."""
        backend, features = self.backend, self._features(states)
        means, outputs = _text_means(features, rows), []
        for n, (weight, logits) in enumerate(zip(self.weights, self._logits(means), strict=True)):
            candidates = (-logits).argsort(1)[:, :CANDIDATES]
            by_row = self._candidates_logits(features[:, n], weight, candidates[rows.texts])
            outputs += [
                backend.array(logits, backend.output_dtype),
                backend.array(candidates, backend.library.int32),
                backend.array(by_row, backend.output_dtype),
            ]
        return outputs

    def logits(self, pooled: Array) -> Array:
        """From each window's pooled states to its logit for every label."""
        return self.backend.library.hstack(self._logits(self._features(pooled)))

    def _logits(self, features: Array) -> list[Array]:
        heads = enumerate(zip(self.weights, self.biases, strict=True))
        return [features[:, n] @ weight.T + bias for n, (weight, bias) in heads]

    def _features(self, states: Array) -> Array:
        library = self.backend.library
        states = self.backend.array(states, library.float32)
        if self.pooler:
            weight, bias = self.pooler
            states = library.tanh(states[:, 0] @ weight.T + bias)[:, None]  # a pooler has one tap
        return states - self.centre

    def _candidates_logits(self, features: Array, weight: Array, candidates: Array) -> Array:
        """(rows, candidates), without the bias."""
        library, parts = self.backend.library, []
        for start in range(0, len(features), ROWS_AT_ONCE):
            batch = slice(start, start + ROWS_AT_ONCE)
            logits = features[batch] @ weight.T
            each_row = library.arange(len(logits), device=self.backend.device)[:, None]
            parts.append(logits[each_row, candidates[batch]])
        return library.concatenate(parts)


def _text_means(features: Array, rows: Rows) -> Array:
    """Averaging windows shortens their features. The heads were trained on single windows, and would then
    favour common labels, so each text's features get their windows' length back.
    """
    weighted = features[rows.pooled] * rows.shares[:, :, None, None]  # (texts, windows, taps, width)
    means = weighted.sum(1)
    return means / _lengths(means).clip(min=1e-12) * _lengths(weighted).sum(1)


def _lengths(vectors: Array) -> Array:
    return (vectors * vectors).sum(-1)[..., None] ** 0.5
