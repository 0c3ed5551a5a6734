"""Runs the root and the specialists in ONNX Runtime."""

from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from lexstream.pipelines.models.base import Floats
from lexstream.pipelines.models.bilstm import files
from lexstream.pipelines.models.bilstm.recipe import BilstmRecipe
from lexstream.pipelines.models.devices import cpu_threads
from lexstream.pipelines.models.onnx_session import open_session

WINDOWS_PER_PASS = 64  # what stays in a core's cache


class CpuClassifiers:
    windows_per_batch = 4_096

    def __init__(self, folder: Path, recipe: BilstmRecipe) -> None:
        self.sessions = {name: open_session(graph) for name, graph in _graphs(folder, recipe).items()}

    def probabilities(self, name: str, vectors: Floats, windows: NDArray[np.intp]) -> Floats:
        passes = np.split(windows, range(WINDOWS_PER_PASS, len(windows), WINDOWS_PER_PASS))
        run = partial(self._run, name, vectors)
        if len(passes) == 1:
            return run(windows)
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
