"""The CPU path: ONNX Runtime with 8-bit matrix products, one unpadded window at a time on each core.

The graph is written out, not exported: that takes a second, where tracing takes a minute and a further
library, and it states the fused operators instead of hoping that the optimiser finds them.
"""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from typing import NamedTuple

import numpy as np

from lexstream.pipelines.models.base import Floats
from lexstream.pipelines.models.devices import cpu_threads, open_session
from lexstream.pipelines.models.encoder.runtimes import NetworkSpec, Window, piece_means
from lexstream.pipelines.models.encoder.runtimes.weights import Affine, BertWeights, Layer, StoredArray
from lexstream.pipelines.models.onnx_graph import Graph


class QuantisedRuntime:
    """Runs an encoder's 8-bit graph on the CPU."""

    def __init__(self, weights: BertWeights, spec: NetworkSpec, rounds: bool = True) -> None:
        """Unless it `rounds`, it runs the same graph in full precision."""
        self.words, self.positions = weights.words, weights.positions
        graph = _BertGraph(weights, rounds)
        output = graph.states(spec)
        width = weights.positions.shape[1]
        self.given = graph.given
        shapes: dict[str, list[int | str]] = {"embedded": [1, "tokens", width], "means": ["pieces", "tokens"]}
        self.session = open_session(graph.serialised(shapes, output))

    def __call__(self, windows: Sequence[Window]) -> Floats:
        with ThreadPoolExecutor(cpu_threads()) as threads:
            return np.concatenate(list(threads.map(self._run, windows)))

    def _run(self, window: Window) -> Floats:
        embedded = self.words.floats(window.tokens) + self.positions[: len(window.tokens)]
        inputs = {"embedded": embedded[None], "means": piece_means(window)}
        states: Floats = self.session.run(None, inputs | self.given)[0]
        return states


@cache
def largest_weight() -> int:
    """Without VNNI, x86 adds two products in 16 bits, which full 8-bit weights overflow. So try some."""
    side, one, zero = 64, np.array(1, np.float32), np.array(0, np.uint8)
    graph = Graph()
    steps = graph.add("QuantizeLinear", "values", one, zero)
    product = graph.add("MatMulIntegerToFloat", steps, np.full((side, side), 127, np.int8), one, one, zero)
    session = open_session(graph.serialised({"values": [side, side]}, product))
    (sums,) = session.run(None, {"values": np.full((side, side), 255, np.float32)})
    return 127 if (sums == side * 255 * 127).all() else 63


class Quantised(NamedTuple):
    """An 8-bit value in the graph.

    Stands for `(steps - zero_point) * step * largest`, where each token has its own `largest`.
    """

    steps: str
    step: np.ndarray
    zero_point: np.ndarray
    largest: str
    exact: str  # the value itself


class _BertGraph(Graph):
    def __init__(self, weights: BertWeights, rounds: bool) -> None:
        super().__init__()
        self.weights, self.rounds = weights, rounds

    def states(self, spec: NetworkSpec) -> str:
        """From `embedded` (1, tokens, width) and `means` (pieces, tokens) to one window's states."""
        weights, first_only = self.weights, spec.pooling == "cls"
        layers = [
            self.add("LayerNormalization", "embedded", *weights.embedding_norm, epsilon=weights.epsilon)
        ]
        for layer in weights.layers:
            narrow = first_only and layer is weights.layers[-1]
            layers.append(self.layer(layer, self.first(layers[-1]) if narrow else layers[-1], layers[-1]))
        last_whole = len(weights.layers) - first_only
        taps = []
        for tap in spec.taps:
            pooled = self.first(layers[tap]) if first_only else self.add("ReduceMean", layers[tap], axes=[1])
            pieces = self.add("MatMul", "means", layers[min(tap, last_whole)])
            taps.append(self.add("Concat", pooled, pieces, axis=1))
        return self.add("Transpose", self.add("Concat", *taps, axis=0), perm=[1, 0, 2])

    def layer(self, layer: Layer, wanted: str, context: str) -> str:
        """The layer's output for the `wanted` tokens, which attend to all of the `context`."""
        all_tokens = self.quantise(context)
        query = self.linear(all_tokens if wanted == context else self.quantise(wanted), layer.query)
        key, value = self.linear(all_tokens, layer.key), self.linear(all_tokens, layer.value)
        attended = self.add("MultiHeadAttention", query, key, value, num_heads=self.weights.n_heads)
        attended = self.linear(self.quantise(attended), layer.attention_out)
        middle = self.add_norm(attended, wanted, layer.attention_norm)
        wide = self.add("Gelu", self.linear(self.quantise(middle), layer.up))
        return self.add_norm(self.linear(self.quantise_gelu(wide), layer.down), middle, layer.out_norm)

    def quantise(self, value: str) -> Quantised:
        """Each token by its own range. A few tokens have huge values, which would flatten all others."""
        return self._quantise(value, self.add("ReduceMax", self.add("Abs", value), axes=[2]), zero=128)

    def quantise_gelu(self, value: str) -> Quantised:
        """GELU never falls below -0.17, so most steps can go to the positive side."""
        largest = self.add("Max", self.add("ReduceMax", value, axes=[2]), np.array(1, np.float32))
        return self._quantise(value, largest, zero=38)

    def _quantise(self, value: str, largest: str, zero: int) -> Quantised:
        step, zero_point = np.array(1 / (255 - zero), np.float32), np.array(zero, np.uint8)
        steps = self.add("QuantizeLinear", self.add("Div", value, largest), step, zero_point)
        return Quantised(steps, step, zero_point, largest, value)

    def linear(self, value: Quantised, affine: Affine) -> str:
        """The weights have a scale for each output."""
        if not self.rounds:
            product = self.add("FusedMatMul", value.exact, self.give(affine.weight), transB=1)
            return self.add("Add", product, affine.bias)
        steps, scales = StoredArray.rounded(affine.weight, largest_weight())
        assert scales is not None
        product = self.add("MatMulIntegerToFloat", value.steps, steps.T, value.step, scales, value.zero_point)
        return self.add("Add", self.add("Mul", product, value.largest), affine.bias)

    def add_norm(self, value: str, residual: str, norm: Affine) -> str:
        total = self.add("Add", value, residual)
        return self.add("LayerNormalization", total, *norm, epsilon=self.weights.epsilon)

    def first(self, value: str) -> str:
        return self.add("Gather", value, np.array([0]), axis=1)
