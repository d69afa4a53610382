"""Writing an ONNX graph, an operator at a time."""

from typing import Any

import numpy as np
import onnx
from onnx import helper, numpy_helper

OPSET, IR_VERSION = 20, 9


class Writer:
    """`writer.Add(x, 1.0)` adds that operator and gives the name of its result.

    An input is such a name, or else a constant. Python's and NumPy's floats become float32.
    """

    def __init__(self, prefix: str = "") -> None:
        self.prefix = prefix
        self.nodes: list[onnx.NodeProto] = []
        self.constants: list[onnx.TensorProto] = []

    def __getattr__(self, operator: str) -> Any:
        def add(*inputs: Any, results: int = 1, **attributes: Any) -> str | list[str]:
            names = [f"{self.prefix}{operator}{len(self.nodes)}.{number}" for number in range(results)]
            self.nodes.append(helper.make_node(operator, list(map(self._named, inputs)), names, **attributes))
            return names[0] if results == 1 else names

        return add

    def model(self, inputs: list[onnx.ValueInfoProto], outputs: list[onnx.ValueInfoProto]) -> onnx.ModelProto:
        graph = helper.make_graph(self.nodes, "boxgraft", inputs, outputs, self.constants)
        opsets = [helper.make_opsetid("", OPSET)]
        return helper.make_model(graph, opset_imports=opsets, ir_version=IR_VERSION)

    def _named(self, value: Any) -> str:
        if isinstance(value, str):
            return value
        array = np.asarray(value)
        array = array.astype(np.float32) if array.dtype == np.float64 else array
        self.constants.append(numpy_helper.from_array(array, f"{self.prefix}constant{len(self.constants)}"))
        return str(self.constants[-1].name)
