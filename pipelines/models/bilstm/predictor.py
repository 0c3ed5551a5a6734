"""Scores for documents, from windows that are batched across them."""

import json
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path

import numpy as np
import torch
from safetensors.torch import load_file

from pipelines.embeddings.storage import load_vectors
from pipelines.embeddings.vectors import stack
from pipelines.models.base import Features, Prediction, Scores
from pipelines.models.bilstm import files
from pipelines.models.bilstm.batch import Batch
from pipelines.models.bilstm.classes import Classes
from pipelines.models.bilstm.network import Network
from pipelines.models.bilstm.recipe import BilstmRecipe
from schemas.taxonomy import Taxonomy

LEAST_PROBABILITY = 1e-6


class BilstmPredictor:
    def __init__(self, folder: Path, recipe: BilstmRecipe, taxonomy: Taxonomy) -> None:
        self.table = stack(load_vectors(folder / files.VECTORS))
        self.classes = Classes(json.loads((folder / files.CLUSTERS).read_bytes()), taxonomy)
        self.network = Network(self.table.shape[1], self.classes.sizes, recipe).eval()
        self.network.load_state_dict(load_file(folder / files.NETWORK))

    def predict(self, texts: Sequence[Features]) -> list[Prediction]:
        predictions = []
        for text, windows in zip(texts, self.window_probabilities(texts), strict=True):
            nodes = self.classes.of_nodes(windows.mean(axis=0)).clip(LEAST_PROBABILITY, 1 - LEAST_PROBABILITY)
            predictions.append(Prediction(np.log(nodes / (1 - nodes)), partial(self._support, text, windows)))
        return predictions

    def window_probabilities(self, texts: Sequence[Features]) -> Iterator[Scores]:
        """For each text, (windows, classes)."""
        for text in texts:
            batch = Batch.of([text], self.table)
            with torch.inference_mode():
                found = self.network(torch.tensor(batch.vectors[batch.windows.T])).numpy()
            yield found

    def _support(self, text: Features, windows: Scores, node: int) -> Scores:
        """Each window shares its vote among its words, so the passages' support adds up to the probability."""
        votes = windows[:, self.classes.beneath[[node]].indices].sum(axis=1) / len(windows)
        sources = text.arrays["sources"]
        words = (sources >= 0).sum(axis=1)
        shares = np.repeat(votes / np.maximum(words, 1), words)
        return np.bincount(sources[sources >= 0], shares, len(text.passages)).astype(np.float32)
