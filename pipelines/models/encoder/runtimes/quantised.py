"""The CPU path: ONNX Runtime with 8-bit matrix products, one unpadded window at a time on each core.

The graph is written out, not exported: that takes a second, where tracing takes a minute and a further
library, and it states the fused operators instead of hoping that the optimiser finds them.
"""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import cache, partial
from itertools import pairwise
from math import ceil
from typing import NamedTuple

import numpy as np
from more_itertools import chunked, flatten
from threadpoolctl import ThreadpoolController

from lexstream.pipelines.models.base import Floats
from lexstream.pipelines.models.devices import cpu_threads, open_session
from lexstream.pipelines.models.encoder.runtimes import EarlyExits, NetworkSpec, Pooling, Window, piece_means
from lexstream.pipelines.models.encoder.runtimes.weights import Affine, BertWeights, Layer, StoredArray
from lexstream.pipelines.models.onnx_graph import Graph

WINDOWS_AT_ONCE = 16  # on one thread; each keeps its tokens' states from one stage to the next


class QuantisedRuntime:
    """Runs an encoder's 8-bit graph on the CPU, in stages that end at its `exits`."""

    def __init__(
        self, weights: BertWeights, spec: NetworkSpec, rounds: bool = True, exits: EarlyExits | None = None
    ) -> None:
        """Unless it `rounds`, it runs the same graph in full precision."""
        self.words, self.positions, self.exits = weights.words, weights.positions, exits
        self.taps = np.array(spec.taps) - 1
        ends = [0, *(exits.layers if exits else []), len(weights.layers)]
        self.stages = [_Stage(weights, spec.pooling, range(*span), rounds) for span in pairwise(ends)]

    def __call__(self, windows: Sequence[Window]) -> Floats:
        return self._run(windows, self.exits)

    def in_full(self, windows: Sequence[Window]) -> Floats:
        """The states without any exit."""
        return self._run(windows, None)

    def _run(self, windows: Sequence[Window], exits: EarlyExits | None) -> Floats:
        """Each thread takes a batch through all stages, so that none waits for another at an exit."""
        threads = cpu_threads()
        batches = chunked(windows, min(WINDOWS_AT_ONCE, ceil(len(windows) / threads)))
        # After each product of an exit, BLAS's own threads would spin on the cores that these need.
        with _blas().limit(limits=1), ThreadPoolExecutor(threads) as pool:
            return np.concatenate([*flatten(pool.map(partial(self._batch, exits=exits), batches))])

    def _batch(self, windows: list[Window], exits: EarlyExits | None) -> list[Floats]:
        readings = list(map(self._start, windows))
        unsettled = readings
        for stage in self.stages:
            for reading in unsettled:
                stage.advance(reading)
            if exits and unsettled and stage is not self.stages[-1]:
                lengths = [reading.tokens.shape[1] for reading in unsettled]
                for n, states in exits.settled([reading.rows for reading in unsettled], lengths).items():
                    unsettled[n].states = states
                unsettled = [reading for reading in unsettled if reading.states is None]
        return [own.rows[:, self.taps] if own.states is None else own.states for own in readings]

    def _start(self, window: Window) -> "_Reading":
        embedded = self.words.floats(window.tokens) + self.positions[: len(window.tokens)]
        no_rows = np.zeros((1 + len(window.pieces), 0, embedded.shape[1]), np.float32)
        return _Reading(embedded[None], piece_means(window), no_rows)


@dataclass
class _Reading:
    """One window on its way through the layers."""

    tokens: Floats  # (1, tokens, width), after the latest layer
    means: Floats  # (pieces, tokens)
    rows: Floats  # (1 + pieces, layers so far, width)
    states: Floats | None = None  # if it has left at an exit


class _Stage:
    """Some successive layers as one graph."""

    def __init__(self, weights: BertWeights, pooling: Pooling, numbers: range, rounds: bool) -> None:
        graph = _BertGraph(weights, rounds)
        outputs = graph.layers(numbers, pooling)
        width = weights.positions.shape[1]
        self.given = graph.given
        shapes: dict[str, list[int | str]] = {"tokens": [1, "length", width], "means": ["pieces", "length"]}
        self.session = open_session(graph.serialised(shapes, *outputs))

    def advance(self, reading: _Reading) -> None:
        inputs = {"tokens": reading.tokens, "means": reading.means}
        reading.tokens, rows = self.session.run(None, inputs | self.given)
        reading.rows = np.hstack([reading.rows, rows])


@cache
def _blas() -> ThreadpoolController:
    return ThreadpoolController().select(user_api="blas")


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

    def layers(self, numbers: range, pooling: Pooling) -> tuple[str, str]:
        """From a `_Reading`'s `tokens` and `means` to its next tokens, and its rows in these layers."""
        weights, first_only = self.weights, pooling == "cls"
        tokens, rows = "tokens", []
        if numbers.start == 0:
            tokens = self.add("LayerNormalization", tokens, *weights.embedding_norm, epsilon=weights.epsilon)
        for number in numbers:
            narrow = first_only and number == len(weights.layers) - 1
            before = tokens
            tokens = self.layer(weights.layers[number], self.first(before) if narrow else before, before)
            pooled = self.first(tokens) if first_only else self.add("ReduceMean", tokens, axes=[1])
            pieces = self.add("MatMul", "means", before if narrow else tokens)
            rows.append(self.add("Concat", pooled, pieces, axis=1))
        return tokens, self.add("Transpose", self.add("Concat", *rows, axis=0), perm=[1, 0, 2])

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
