"""Serves the network: in half precision, across documents, asking only the specialists that matter."""

import json
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, Self

import numpy as np
import torch
from safetensors.torch import load_file
from torch import Tensor, nn
from torch.nn import functional as F

from pipelines.embeddings.vectors import load_vectors, stack
from pipelines.models.base import Features, Prediction, Scores
from pipelines.models.bilstm import files
from pipelines.models.bilstm.batches import WindowBatch
from pipelines.models.bilstm.files import Classes
from pipelines.models.bilstm.network import Network
from pipelines.models.bilstm.recipe import BilstmRecipe
from pipelines.models.hardware import fast_dtype, on_best_device
from schemas.taxonomy import Taxonomy

# A specialist is spared a window that the root gives its cluster less than this. The cluster keeps its share.
LEAST_ROUTED = 0.05


@dataclass(frozen=True)
class Batching:
    device: str
    dtype: torch.dtype
    windows_per_pass: int  # through one classifier: what fills a GPU, or stays in a CPU's cache
    windows_per_batch: int  # gathered across documents and routed together

    @classmethod
    def for_device(cls, device: torch.device) -> Self:
        if device.type == "cuda":
            return cls("cuda", torch.float16, 16_384, 32_768)
        return cls("cpu", fast_dtype(device), 128, 4_096)


class ServedNetwork:
    def __init__(self, network: Network, batching: Batching) -> None:
        self.network = network.eval().to(batching.device, batching.dtype)
        self.batching = batching

    @torch.inference_mode()
    def probabilities(self, batch: WindowBatch, least_routed: float) -> Scores:
        """P(cluster) × P(class | cluster), as (windows, classes)."""
        vectors = torch.from_numpy(batch.vectors).to(self.batching.device, self.batching.dtype)
        windows = torch.from_numpy(batch.windows).to(self.batching.device)
        if self.network.root is None:
            return self._run(self.network.specialists[0], vectors, windows).cpu().numpy()
        shares = self._run(self.network.root, vectors, windows)
        parts = []
        for share, specialist, size in zip(
            shares.T, self.network.specialists, self.network.sizes, strict=True
        ):
            within = share.new_full((len(windows), size), 1 / size)
            if size > 1 and len(routed := (share >= least_routed).nonzero()[:, 0]):
                within[routed] = self._run(specialist, vectors, windows[routed])
            parts.append(share[:, None] * within)
        return torch.cat(parts, dim=1).cpu().numpy()

    def _run(self, classifier: nn.Module, vectors: Tensor, windows: Tensor) -> Tensor:
        passes = torch.split(windows, self.batching.windows_per_pass)
        return torch.cat([classifier(F.embedding(part.T, vectors)) for part in passes]).float().softmax(dim=1)


LEAST_PROBABILITY = 1e-6


class BilstmPredictor:
    def __init__(self, folder: Path, recipe: BilstmRecipe, taxonomy: Taxonomy) -> None:
        self.table = stack(load_vectors(folder / files.VECTORS))
        self.classes = Classes(json.loads((folder / files.CLUSTERS).read_bytes()), taxonomy)
        self.served = on_best_device(partial(self._load, folder, recipe))

    def _load(self, folder: Path, recipe: BilstmRecipe, device: torch.device) -> ServedNetwork:
        """With one window, so that a card on which cuDNN fails does so now."""
        network = Network(self.table.shape[1], self.classes.sizes, recipe)
        network.load_state_dict(load_file(folder / files.NETWORK))
        served = ServedNetwork(network, Batching.for_device(device))
        filling = np.zeros((1, self.table.shape[1]), np.float16)
        arrays: dict[str, Any] = {"windows": np.zeros((1, recipe.window), np.int32), "unseen": filling}
        served.probabilities(WindowBatch([Features(arrays, np.zeros((0, 2), np.int32))], self.table), 0)
        return served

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
        for group in _groups(texts, self.served.batching.windows_per_batch):
            batch = WindowBatch(group, self.table)
            yield from np.split(self.served.probabilities(batch, least_routed), batch.starts[1:-1])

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
