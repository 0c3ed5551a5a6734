"""Scores for documents, from windows that are batched across them."""

import json
from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from pathlib import Path

import numpy as np
from safetensors.torch import load_file

from pipelines.embeddings.storage import load_vectors
from pipelines.embeddings.vectors import stack
from pipelines.models.base import Features, Prediction, Scores
from pipelines.models.bilstm import files
from pipelines.models.bilstm.batch import Batch
from pipelines.models.bilstm.classes import Classes
from pipelines.models.bilstm.network import Network
from pipelines.models.bilstm.recipe import BilstmRecipe
from pipelines.models.bilstm.routing import LEAST_ROUTED, Hardware, Router
from schemas.taxonomy import Taxonomy

LEAST_PROBABILITY = 1e-6


class BilstmPredictor:
    def __init__(self, folder: Path, recipe: BilstmRecipe, taxonomy: Taxonomy) -> None:
        self.table = stack(load_vectors(folder / files.VECTORS))
        self.classes = Classes(json.loads((folder / files.CLUSTERS).read_bytes()), taxonomy)
        network = Network(self.table.shape[1], self.classes.sizes, recipe)
        network.load_state_dict(load_file(folder / files.NETWORK))
        self.router = Router(network, Hardware.detect())

    def predict(self, texts: Sequence[Features]) -> list[Prediction]:
        if not texts:
            return []
        by_text = list(self.window_probabilities(texts, LEAST_ROUTED))
        nodes = self.classes.of_nodes(np.array([windows.mean(axis=0) for windows in by_text]))
        return [
            Prediction(scores, partial(self._support, text, windows))
            for scores, text, windows in zip(_log_odds(nodes), texts, by_text, strict=True)
        ]

    def window_probabilities(self, texts: Iterable[Features], least_routed: float) -> Iterator[Scores]:
        """For each text, (windows, classes). With `least_routed` 0, every specialist reads every window."""
        for group in _groups(texts, self.router.hardware.windows_per_batch):
            batch = Batch.of(group, self.table)
            yield from np.split(self.router.probabilities(batch, least_routed), batch.starts[1:-1])

    def _support(self, text: Features, windows: Scores, node: int) -> Scores:
        """Each window shares its vote among its words, so support adds up to the node's probability."""
        votes = windows[:, self.classes.beneath[[node]].indices].sum(axis=1) / len(windows)
        sources = text.arrays["sources"]
        words = (sources >= 0).sum(axis=1)
        shares = np.repeat(votes / np.maximum(words, 1), words)
        return np.bincount(sources[sources >= 0], shares, len(text.passages)).astype(np.float32)


def _groups(texts: Iterable[Features], windows: int) -> Iterator[list[Features]]:
    """Runs of texts that each end as soon as they hold this many windows."""
    group, count = [], 0
    for text in texts:
        group.append(text)
        count += len(text.arrays["windows"])
        if count >= windows:
            yield group
            group, count = [], 0
    if group:
        yield group


def _log_odds(probabilities: Scores) -> Scores:
    bounded = probabilities.clip(LEAST_PROBABILITY, 1 - LEAST_PROBABILITY)
    return np.asarray(np.log(bounded / (1 - bounded)))
