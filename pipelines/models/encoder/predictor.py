"""Windows to scores, and to the passages behind each score."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path

import numpy as np

from pipelines.models.base import Features, Prediction
from pipelines.models.encoder.decoding import PathDecoder
from pipelines.models.encoder.heads import Heads
from pipelines.models.encoder.layout import Layout, tower_folder
from pipelines.models.encoder.runtimes import choose_runtime
from pipelines.models.encoder.windows import Floats, Window, from_arrays, shares
from schemas.taxonomy import Taxonomy


class EncoderPredictor:
    def __init__(self, folder: Path, taxonomy: Taxonomy) -> None:
        layout = Layout.read(folder)
        towers = [tower_folder(folder, number) for number in range(len(layout.towers))]
        self.taxonomy = taxonomy
        self.runtimes = list(map(choose_runtime, towers, layout.towers))
        self.heads = list(map(Heads.read, towers))
        self.decode = PathDecoder(taxonomy, layout.loss)
        self.head_of = {
            level: (tower, head)
            for tower, wiring in enumerate(layout.towers)
            for head, level in enumerate(wiring.levels)
        }

    def predict(self, texts: Sequence[Features]) -> list[Prediction]:
        if not texts:
            return []
        documents = [from_arrays(text.arrays) for text in texts]
        windows = [window for document in documents for window in document]
        states = [runtime(windows) for runtime in self.runtimes]
        bounds = np.cumsum([0, *map(len, documents)])
        weights = np.concatenate([shares(document) for document in documents])
        logits = [_logits(*tower, weights, bounds) for tower in zip(self.heads, states, strict=True)]
        return [
            Prediction(scores, partial(self._support, text, [tower[start:end] for tower in states]))
            for text, scores, start, end in zip(
                texts, self.decode(np.hstack(logits)), bounds, bounds[1:], strict=False
            )
        ]

    def _support(self, text: Features, states: list[list[Floats]], node: int) -> Floats:
        """Each passage's part in the logit that the node's head gives."""
        level = len(self.taxonomy.nodes[node].path) - 1
        tower, head = self.head_of[level]
        heads, windows = self.heads[tower], from_arrays(text.arrays)
        direction = heads.weights[head][node - self.taxonomy.levels[level].start]
        parts = [
            share * _share_out(window, heads.features(state)[:, head] @ direction)
            for window, share, state in zip(windows, shares(windows), states[tower], strict=True)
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
