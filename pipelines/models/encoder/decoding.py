"""From the encoder's states to scores and evidence, through the heads and the taxonomy's paths. No torch."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path

import numpy as np
from safetensors.numpy import load_file
from scipy.special import expit, softmax

from pipelines.models.base import Features, Floats, Prediction, States
from pipelines.models.encoder.layout import HEADS, Layout, network_folder
from pipelines.models.encoder.recipe import Loss
from pipelines.models.encoder.runtimes.windows import Window, by_window, from_arrays, shares
from schemas.taxonomy import Taxonomy

SMALLEST = 1e-30
LARGEST = 1 - 1e-7


class PathDecoder:
    """Each head alone may pick a subject that is not under the chapter picked. So whole paths are scored,
    by the geometric mean of the probabilities along them, which favours no length of path. Where labels
    exclude each other the paths compete, and a node has the sum of those under it; else it has the best.
    """

    def __init__(self, taxonomy: Taxonomy, loss: Loss) -> None:
        self.levels = taxonomy.levels
        self.parents = np.array(taxonomy.parents)
        self.depths = np.array([len(node.path) for node in taxonomy.nodes], np.float32)
        self.is_leaf = ~np.isin(np.arange(len(self.parents)), self.parents)
        self.exclusive = loss == "softmax"

    def __call__(self, logits: Floats) -> Floats:
        """(documents, nodes) to log-odds of the same shape. No node scores above its parent."""
        paths = self._probabilities(logits)
        np.log(np.maximum(paths, SMALLEST), out=paths)
        for level in self.levels[1:]:
            paths[:, level] += paths[:, self.parents[level]]
        paths /= self.depths
        if self.exclusive:
            paths = softmax(np.where(self.is_leaf, paths * len(self.levels), -np.inf), axis=1)
        else:
            paths = np.exp(paths)
        for level in reversed(self.levels[1:]):
            self._pass_up(paths, level, np.add if self.exclusive else np.maximum)
        paths = paths.clip(SMALLEST, LARGEST)
        odds: Floats = np.log(paths / (1 - paths))
        return odds

    def _probabilities(self, logits: Floats) -> Floats:
        if not self.exclusive:
            return np.asarray(expit(logits))
        return np.hstack([softmax(logits[:, level], axis=1) for level in self.levels])

    def _pass_up(self, paths: Floats, level: slice, combine: np.ufunc) -> None:
        """Siblings are neighbours, since a level is sorted by path."""
        parents, starts = np.unique(self.parents[level], return_index=True)
        paths[:, parents] = combine(paths[:, parents], combine.reduceat(paths[:, level], starts, axis=1))


class Heads:
    """The trained heads, in numpy. Head n gives `weights[n] @ (features[n] - centre[n]) + biases[n]`."""

    def __init__(self, folder: Path) -> None:
        arrays = load_file(folder / HEADS)
        self.centre: Floats = arrays["centre"]  # (taps, width): the average training text's features
        self.weights = [arrays[f"heads.{n}.weight"] for n in range(len(self.centre))]
        self.biases = [arrays[f"heads.{n}.bias"] for n in range(len(self.centre))]
        self.pooler = (arrays["pooler.weight"], arrays["pooler.bias"]) if "pooler.weight" in arrays else None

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


class StateDecoder:
    """The states hold one array for each network, with the rows of all windows of all texts end to end."""

    def __init__(self, folder: Path, taxonomy: Taxonomy) -> None:
        layout = Layout.read(folder)
        self.taxonomy = taxonomy
        self.heads = [Heads(network_folder(folder, number)) for number in range(len(layout.towers))]
        self.decode = PathDecoder(taxonomy, layout.loss)
        self.head_of = {
            level: (network, head)
            for network, spec in enumerate(layout.towers)
            for head, level in enumerate(spec.levels)
        }

    def predictions(self, texts: Sequence[Features], states: States) -> list[Prediction]:
        documents = [from_arrays(text.arrays) for text in texts]
        windows = [window for document in documents for window in document]
        networks = [by_window(network, windows) for network in states]
        bounds = np.cumsum([0, *map(len, documents)])
        weights = np.concatenate([shares(document) for document in documents])
        logits = [_logits(*network, weights, bounds) for network in zip(self.heads, networks, strict=True)]
        return [
            Prediction(scores, partial(self._support, text, [network[start:end] for network in networks]))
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
    features = heads.features(np.array([state[0] for state in states], np.float32)) * weights[:, None, None]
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
