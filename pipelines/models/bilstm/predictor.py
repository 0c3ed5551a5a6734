"""Serves the network: across documents, asking only the specialists that matter."""

import json
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Protocol

import numpy as np
from numpy.typing import NDArray

from lexstream.pipelines.embeddings.vectors import load_vectors, stack
from lexstream.pipelines.models.base import Features, Floats, Prediction, Scores, States
from lexstream.pipelines.models.bilstm import files
from lexstream.pipelines.models.bilstm.files import Classes
from lexstream.pipelines.models.bilstm.preparer import WindowBatch, window_shares
from lexstream.pipelines.models.bilstm.recipe import BilstmRecipe
from lexstream.pipelines.models.devices import cpu_threads, load_on_best, open_session
from lexstream.schemas.taxonomy import Taxonomy

if TYPE_CHECKING:
    import torch

# A specialist is spared a window that the root gives its cluster less than this. The cluster keeps its share.
LEAST_ROUTED = 0.05
LEAST_PROBABILITY = 1e-6
WINDOWS_PER_PASS = 64  # what stays in a core's cache


class Classifiers(Protocol):
    """The root and the specialists, on one device."""

    windows_per_batch: int  # gathered across documents and routed together

    def probabilities(self, name: str, vectors: Floats, windows: NDArray[np.intp]) -> Floats:
        """(windows, outputs) of the classifier of that name. `windows` holds rows of `vectors`."""


class VoteCounter:
    """Adds up the votes of a text's windows. It needs none of the network's weights."""

    def __init__(self, folder: Path, recipe: BilstmRecipe, taxonomy: Taxonomy) -> None:
        self.recipe = recipe
        self.classes = Classes(json.loads((folder / files.CLUSTERS).read_bytes()), taxonomy)

    def predictions(self, texts: Sequence[Features], states: States) -> list[Prediction]:
        votes = [self.votes(text, windows) for text, windows in zip(texts, states, strict=True)]
        nodes = self.classes.of_nodes(np.array([own.sum(axis=0) for own in votes]))
        return [
            Prediction(scores, partial(self._support, text, own))
            for scores, text, own in zip(_log_odds(nodes), texts, votes, strict=True)
        ]

    def votes(self, text: Features, windows: Scores) -> Scores:
        """Each window's part in the text's probabilities."""
        return windows * window_shares(text, self.recipe.place_decay)[:, None]

    def _support(self, text: Features, votes: Scores, node: int) -> Scores:
        """Each window shares its vote among its words, so support adds up to the node's probability."""
        sources = text.arrays["sources"]
        words = (sources >= 0).sum(axis=1)
        shares = np.repeat(votes @ self.classes.beneath(node) / np.maximum(words, 1), words)
        return np.bincount(sources[sources >= 0], shares, len(text.passages)).astype(np.float32)


class BilstmPredictor(VoteCounter):
    """Routes windows through the root to the specialists, and adds up their votes."""

    def __init__(self, folder: Path, recipe: BilstmRecipe, taxonomy: Taxonomy) -> None:
        super().__init__(folder, recipe, taxonomy)
        self.folder = folder
        self.table = stack(load_vectors(folder / files.VECTORS))
        self.classifiers: Classifiers = load_on_best(self._on_card, partial(CpuClassifiers, folder, recipe))

    def predict(self, texts: Sequence[Features]) -> list[Prediction]:
        return self.predictions(texts, self.states(texts)) if texts else []

    def states(self, texts: Sequence[Features]) -> States:
        return list(self.window_probabilities(texts, LEAST_ROUTED))

    def window_probabilities(self, texts: Iterable[Features], least_routed: float) -> Iterator[Scores]:
        """For each text, (windows, classes). With `least_routed` 0, every specialist reads every window."""
        for group in _groups(texts, self.classifiers.windows_per_batch):
            batch = WindowBatch(group, self.table)
            yield from np.split(self._probabilities(batch, least_routed), batch.starts[1:-1])

    def _probabilities(self, batch: WindowBatch, least_routed: float) -> Scores:
        """P(cluster) × P(class | cluster), as (windows, classes)."""
        ask = self.classifiers.probabilities
        if len(self.classes.sizes) == 1:
            return ask(files.specialist(0), batch.vectors, batch.windows)
        shares, parts = ask(files.ROOT, batch.vectors, batch.windows), []
        for cluster, size in enumerate(self.classes.sizes):
            within = np.full((len(shares), size), 1 / size, np.float32)
            routed = shares[:, cluster] >= least_routed
            if size > 1 and routed.any():
                within[routed] = ask(files.specialist(cluster), batch.vectors, batch.windows[routed])
            parts.append(shares[:, cluster, None] * within)
        return np.hstack(parts)

    def _on_card(self, device: "torch.device") -> Classifiers:
        from lexstream.pipelines.models.bilstm.network import CardClassifiers

        return CardClassifiers(self.folder, self.recipe, self.table.shape[1], self.classes.sizes, device)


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


class CpuClassifiers:
    """Runs the root and the specialists in ONNX Runtime."""

    windows_per_batch = 4_096

    def __init__(self, folder: Path, recipe: BilstmRecipe) -> None:
        self.sessions = {name: open_session(graph) for name, graph in _graphs(folder, recipe).items()}

    def probabilities(self, name: str, vectors: Floats, windows: NDArray[np.intp]) -> Floats:
        passes = np.split(windows, range(WINDOWS_PER_PASS, len(windows), WINDOWS_PER_PASS))
        run = partial(self._run, name, vectors)
        if len(passes) == 1 or cpu_threads() == 1:
            return np.concatenate(list(map(run, passes)))
        with ThreadPoolExecutor(cpu_threads()) as threads:
            return np.concatenate(list(threads.map(run, passes)))

    def _run(self, name: str, vectors: Floats, windows: NDArray[np.intp]) -> Floats:
        found: Floats = self.sessions[name].run(None, {"vectors": vectors.take(windows.T, axis=0)})[0]
        return found


def _graphs(folder: Path, recipe: BilstmRecipe) -> dict[str, bytes]:
    """A bundle of an earlier release has only the weights."""
    stored = {file.stem: file.read_bytes() for file in folder.glob(f"*{files.GRAPH_SUFFIX}")}
    if stored:
        return stored
    from lexstream.pipelines.models.bilstm.graphs import build_graphs

    return build_graphs(folder, recipe)
