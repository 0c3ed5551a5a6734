"""The CPU path: ONNX Runtime with 8-bit matrix products, one unpadded window at a time on each core.

The graph is written out, not exported: that takes a second, where tracing takes a minute and a further
library, and it states the fused operators instead of hoping that the optimiser finds them.
"""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any, NamedTuple

import numpy as np
import onnx
import onnxruntime
import torch
from onnx import TensorProto, helper, numpy_helper

from pipelines.models.base import Floats
from pipelines.models.encoder.runtimes.bert import Affine, BertWeights, Layer
from pipelines.models.encoder.runtimes.windows import NetworkSpec, Window, piece_means
from pipelines.models.hardware import cpu_has


class QuantisedRuntime:
    def __init__(self, weights: BertWeights, spec: NetworkSpec, rounds: bool = True) -> None:
        """Unless it `rounds`, it runs the same graph in full precision."""
        self.words, self.positions = weights.words, weights.positions
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1
        # The optimiser would fuse each sum and norm into an operator that is slower than the two.
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
        self.session = onnxruntime.InferenceSession(
            build_graph(weights, spec, rounds).SerializeToString(),
            options,
            providers=["CPUExecutionProvider"],
        )

    def __call__(self, windows: Sequence[Window]) -> Floats:
        with ThreadPoolExecutor(torch.get_num_threads()) as threads:
            return np.concatenate(list(threads.map(self._run, windows)))

    def _run(self, window: Window) -> Floats:
        embedded = self.words[window.tokens].astype(np.float32) + self.positions[: len(window.tokens)]
        states: Floats = self.session.run(None, {"embedded": embedded[None], "means": piece_means(window)})[0]
        return states


FUSED = "com.microsoft"
FUSED_OPERATORS = {"Gelu", "MatMulIntegerToFloat", "MultiHeadAttention"}
OPSETS = {"": 17, FUSED: 1}
IR_VERSION = 8


def build_graph(weights: BertWeights, spec: NetworkSpec, rounds: bool) -> onnx.ModelProto:
    """From `embedded` (1, tokens, width) and `means` (pieces, tokens) to one window's states."""
    graph = _Graph(weights, rounds)
    first_only = spec.pooling == "cls"
    layers = [graph.add("LayerNormalization", "embedded", *weights.embedding_norm, epsilon=weights.epsilon)]
    for layer in weights.layers:
        narrow = first_only and layer is weights.layers[-1]
        layers.append(graph.layer(layer, graph.first(layers[-1]) if narrow else layers[-1], layers[-1]))
    last_whole = len(weights.layers) - first_only
    taps = []
    for tap in spec.taps:
        pooled = graph.first(layers[tap]) if first_only else graph.add("ReduceMean", layers[tap], axes=[1])
        pieces = graph.add("MatMul", "means", layers[min(tap, last_whole)])
        taps.append(graph.add("Concat", pooled, pieces, axis=1))
    return graph.finish(graph.add("Transpose", graph.add("Concat", *taps, axis=0), perm=[1, 0, 2]))


class Quantised(NamedTuple):
    """Stands for `(steps - zero_point) * step * largest`, where each token has its own `largest`."""

    steps: str
    step: np.ndarray
    zero_point: np.ndarray
    largest: str
    exact: str  # the value itself


class _Graph:
    """Values are known by their names."""

    def __init__(self, weights: BertWeights, rounds: bool) -> None:
        self.weights, self.rounds = weights, rounds
        self.nodes: list[onnx.NodeProto] = []
        self.constants: list[TensorProto] = []
        # Without VNNI, x86 adds two products in 16 bits, which full 8-bit weights overflow.
        self.largest_weight = 63 if cpu_has("avx2") and not cpu_has("avx512_vnni", "avx_vnni") else 127

    def add(self, operator: str, *inputs: str | np.ndarray, **attributes: Any) -> str:
        names = [value if isinstance(value, str) else self._constant(value) for value in inputs]
        output, domain = f"value{len(self.nodes)}", FUSED if operator in FUSED_OPERATORS else ""
        self.nodes.append(helper.make_node(operator, names, [output], domain=domain, **attributes))
        return output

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
            return self.add("Add", self.add("MatMul", value.exact, affine.weight.T), affine.bias)
        scales = np.maximum(np.abs(affine.weight).max(axis=1), 1e-12) / self.largest_weight
        steps = np.rint(affine.weight.T / scales).astype(np.int8)
        product = self.add("MatMulIntegerToFloat", value.steps, steps, value.step, scales, value.zero_point)
        return self.add("Add", self.add("Mul", product, value.largest), affine.bias)

    def add_norm(self, value: str, residual: str, norm: Affine) -> str:
        total = self.add("Add", value, residual)
        return self.add("LayerNormalization", total, *norm, epsilon=self.weights.epsilon)

    def first(self, value: str) -> str:
        return self.add("Gather", value, np.array([0]), axis=1)

    def finish(self, output: str) -> onnx.ModelProto:
        shapes: dict[str, list[int | str]] = {
            "embedded": [1, "tokens", self.weights.positions.shape[1]],
            "means": ["pieces", "tokens"],
        }
        inputs = [helper.make_tensor_value_info(name, TensorProto.FLOAT, s) for name, s in shapes.items()]
        outputs = [helper.make_tensor_value_info(output, TensorProto.FLOAT, None)]
        return helper.make_model(
            helper.make_graph(self.nodes, "encoder", inputs, outputs, self.constants),
            opset_imports=[helper.make_opsetid(domain, version) for domain, version in OPSETS.items()],
            ir_version=IR_VERSION,
        )

    def _constant(self, array: np.ndarray) -> str:
        self.constants.append(numpy_helper.from_array(array, f"constant{len(self.constants)}"))
        return self.constants[-1].name
