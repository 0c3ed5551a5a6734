"""Runs the root and the specialists in ONNX Runtime. The graphs repeat `network.WindowClassifier`."""

from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from onnxruntime import InferenceSession
from safetensors.numpy import load_file

from pipelines.models.base import Floats
from pipelines.models.bilstm import files
from pipelines.models.bilstm.recipe import BilstmRecipe
from pipelines.models.devices import cpu_threads
from pipelines.models.onnx_graph import Graph

WINDOWS_PER_PASS = 64  # what stays in a core's cache
ONNX_GATES = [0, 3, 1, 2]  # torch has input, forget, cell, output; ONNX has input, output, forget, cell

Weights = Mapping[str, Floats]


class CpuClassifiers:
    windows_per_batch = 4_096

    def __init__(self, folder: Path, recipe: BilstmRecipe) -> None:
        weights = load_file(folder / files.NETWORK)
        names = [key.removesuffix(".head.bias") for key in weights if key.endswith(".head.bias")]
        self.sessions = {name: _session(weights, name, recipe) for name in names}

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


def _session(weights: Weights, name: str, recipe: BilstmRecipe) -> InferenceSession:
    """From (size, windows, dimension) to (windows, outputs)."""
    graph = Graph()
    first = _lstm(graph, "vectors", weights, f"{name}.first")
    by_word = graph.add("Reshape", graph.add("Transpose", first, perm=[0, 2, 1, 3]), np.array([0, 0, -1]))
    second = _lstm(graph, by_word, weights, f"{name}.second")
    if recipe.pooling == "mean":
        second = graph.add("ReduceMean", second, axes=[0])
    forward = graph.add("GatherND", second, np.array([-1, 0]))
    backward = graph.add("GatherND", second, np.array([0, 1]))
    pooled = [forward, backward]
    if recipe.shortcut:
        total = graph.add("ReduceSum", "vectors", np.array([0]), keepdims=0)
        pooled.append(graph.add("Div", total, np.array(recipe.window**0.5, np.float32)))
    head = weights[f"{name}.head.weight"], weights[f"{name}.head.bias"]
    logits = graph.add("Gemm", graph.add("Concat", *pooled, axis=1), *head, transB=1)
    dimension = weights[f"{name}.first.weight_ih_l0"].shape[1]
    return graph.session({"vectors": [recipe.window, "windows", dimension]}, graph.add("Softmax", logits))


def _lstm(graph: Graph, values: str, weights: Weights, layer: str) -> str:
    """Gives (size, directions, windows, hidden)."""

    def both_ways(part: str) -> Floats:
        stacked = np.stack([weights[f"{layer}.{part}_l0"], weights[f"{layer}.{part}_l0_reverse"]])
        gates = np.split(stacked, 4, axis=1)
        return np.concatenate([gates[number] for number in ONNX_GATES], axis=1)

    inputs, recurrent = both_ways("weight_ih"), both_ways("weight_hh")
    biases = np.hstack([both_ways("bias_ih"), both_ways("bias_hh")])
    hidden = recurrent.shape[2]
    return graph.add("LSTM", values, inputs, recurrent, biases, hidden_size=hidden, direction="bidirectional")
