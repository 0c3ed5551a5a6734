"""The root and the specialists as ONNX graphs. They repeat `network.WindowClassifier`."""

from collections.abc import Mapping
from pathlib import Path

import numpy as np
from safetensors.numpy import load_file

from lexstream.pipelines.models.base import Floats
from lexstream.pipelines.models.bilstm import files
from lexstream.pipelines.models.bilstm.recipe import BilstmRecipe
from lexstream.pipelines.models.onnx_graph import Graph

ONNX_GATES = [0, 3, 1, 2]  # torch has input, forget, cell, output; ONNX has input, output, forget, cell

Weights = Mapping[str, Floats]


def build_graphs(folder: Path, recipe: BilstmRecipe) -> dict[str, bytes]:
    """By the classifier's name, from the bundle's weights."""
    weights = load_file(folder / files.NETWORK)
    names = [key.removesuffix(".head.bias") for key in weights if key.endswith(".head.bias")]
    return {name: _graph(weights, name, recipe) for name in names}


def _graph(weights: Weights, name: str, recipe: BilstmRecipe) -> bytes:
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
    return graph.serialised({"vectors": [recipe.window, "windows", dimension]}, graph.add("Softmax", logits))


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
