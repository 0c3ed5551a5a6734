"""Writes an ONNX graph operator by operator."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from onnx import NodeProto, TensorProto, helper, numpy_helper

from lexstream.pipelines.models.base import Floats

FUSED = "com.microsoft"
FUSED_OPERATORS = {"FusedMatMul", "Gelu", "MatMulIntegerToFloat", "MultiHeadAttention"}
OPSETS = {"": 17, FUSED: 1}
IR_VERSION = 8


class Graph:
    """Builds an ONNX graph. Values are known by their names. Its inputs and outputs are float32."""

    def __init__(self) -> None:
        self.nodes: list[NodeProto] = []
        self.constants: list[TensorProto] = []
        self.given: dict[str, Floats] = {}  # further inputs, which every run must be given

    def add(self, operator: str, *inputs: str | np.ndarray, **attributes: Any) -> str:
        names = [value if isinstance(value, str) else self._constant(value) for value in inputs]
        output, domain = f"value{len(self.nodes)}", FUSED if operator in FUSED_OPERATORS else ""
        self.nodes.append(helper.make_node(operator, names, [output], domain=domain, **attributes))
        return output

    def give(self, array: Floats) -> str:
        """For a graph that runs only a few times. A constant is copied several times over on loading."""
        name = f"given{len(self.given)}"
        self.given[name] = array
        return name

    def serialised(self, shapes: Mapping[str, Sequence[int | str]], *values: str) -> bytes:
        """`shapes` has those of the inputs, and `values` are the outputs."""
        shapes = {**shapes, **{name: array.shape for name, array in self.given.items()}}
        inputs = [helper.make_tensor_value_info(name, TensorProto.FLOAT, s) for name, s in shapes.items()]
        outputs = [helper.make_tensor_value_info(value, TensorProto.FLOAT, None) for value in values]
        model: bytes = helper.make_model(
            helper.make_graph(self.nodes, "network", inputs, outputs, self.constants),
            opset_imports=[helper.make_opsetid(domain, version) for domain, version in OPSETS.items()],
            ir_version=IR_VERSION,
        ).SerializeToString()
        return model

    def _constant(self, array: np.ndarray) -> str:
        self.constants.append(numpy_helper.from_array(array, f"constant{len(self.constants)}"))
        return self.constants[-1].name
