"""From the heads' logits to scores and evidence, through the taxonomy's paths. No torch."""

from collections.abc import Sequence
from functools import partial
from itertools import accumulate, starmap
from pathlib import Path
from typing import NamedTuple

import numpy as np
from more_itertools import chunked
from scipy.special import expit, softmax

from lexstream.pipelines.models.base import Features, Floats, Prediction, States
from lexstream.pipelines.models.encoder.layout import Layout
from lexstream.pipelines.models.encoder.recipe import Loss
from lexstream.pipelines.models.encoder.runtimes import Numbers, Window, by_window, from_arrays, shares
from lexstream.schemas.taxonomy import Taxonomy

SMALLEST = 1e-30
LARGEST = 1 - 1e-7


class PathDecoder:
    """Turns the heads' logits into scores that agree with the taxonomy.

    Each head alone may pick a subject that is not under the chapter picked. So whole paths are scored,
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


class HeadOutput(NamedTuple):
    """What one level's head gives for a batch of texts."""

    logits: Floats  # (texts, the level's nodes)
    candidates: Numbers  # (texts, candidates): the places of the highest logits
    by_row: Floats  # (rows, candidates): for each row of the encoder's states, its text's candidates' logits


class StateDecoder:
    """Makes predictions of states, which are the fields of each level's `HeadOutput` in turn."""

    def __init__(self, folder: Path, taxonomy: Taxonomy) -> None:
        self.taxonomy, self.decode = taxonomy, PathDecoder(taxonomy, Layout.read(folder).loss)

    def predictions(self, texts: Sequence[Features], states: States) -> list[Prediction]:
        levels = list(starmap(HeadOutput, chunked(states, len(HeadOutput._fields))))
        scores = self.decode(np.hstack([level.logits for level in levels], dtype=np.float32))
        sizes = (len(text.arrays["sizes"]) + len(text.arrays["pieces"]) for text in texts)
        first_rows = list(accumulate(sizes, initial=0))
        return [
            Prediction(scores[number], partial(self._support, text, levels, number, first_rows[number]))
            for number, text in enumerate(texts)
        ]

    def _support(
        self, text: Features, levels: list[HeadOutput], number: int, first_row: int, node: int
    ) -> Floats:
        """Each passage's part in the logit that the node's head gives. Zeros, unless it is a candidate."""
        depth = len(self.taxonomy.nodes[node].path) - 1
        level, windows = levels[depth], from_arrays(text.arrays)
        (columns,) = np.nonzero(level.candidates[number] == node - self.taxonomy.levels[depth].start)
        if not len(columns):
            return np.zeros(len(text.passages), np.float32)
        logits = by_window(level.by_row[first_row:, columns[0]], windows)
        parts = [
            share * _share_out(window, own.astype(np.float32))
            for window, share, own in zip(windows, shares(windows), logits, strict=True)
        ]
        totals = np.bincount(text.arrays["owners"], np.concatenate(parts), len(text.passages))
        return totals.astype(np.float32)


def _share_out(window: Window, logits: Floats) -> Floats:
    """A window's logit among its pieces: each gets more as its own tokens, read by the same head, score more.

    With mean pooling and no pooler this is exact, since the window's logit is the mean of the pieces'.
    """
    whole, pieces = logits[0], logits[1:]
    sizes = window.pieces / len(window.tokens)
    parts: Floats = sizes * (whole + pieces - sizes @ pieces)
    return parts
