"""From PyTorch code to ONNX graphs.

This is PyTorch's tracing exporter. The newer one reasons about every length that depends on the data, and
takes minutes over a detector where this takes a second.
"""

import io
import threading
import warnings
from collections.abc import Callable, Mapping
from typing import Any

import onnx
import torch
from torch import Tensor, nn

from boxgraft.runtime.writing import OPSET

_turn = threading.Lock()  # the exporter keeps its state in globals


def traced(
    function: Callable[..., Any],
    examples: Mapping[str, Tensor],
    outputs: list[str],
) -> onnx.ModelProto:
    """The graph of a function whose first argument is an image, (H, W, 3) of any height and width."""

    class Whole(nn.Module):
        def __init__(self) -> None:
            super().__init__()
            self.function = function  # if that is a module, its weights become the graph's initialisers

        def forward(self, *inputs: Tensor) -> Any:
            return self.function(*inputs)

    file = io.BytesIO()
    free = {next(iter(examples)): {0: "height", 1: "width"}} | {name: {0: "rows"} for name in outputs}
    with _turn, warnings.catch_warnings(action="ignore"), torch.no_grad():
        function(*examples.values())  # what it builds on first use must hold numbers, not traced values
        # Such a graph would be right for the example alone.
        warnings.filterwarnings("error", "Converting a tensor|Using len|Iterating", module="boxgraft")
        for name, translation in _TRANSLATIONS.items():
            torch.onnx.register_custom_op_symbolic(name, translation, OPSET)
        try:
            torch.onnx.export(
                Whole().eval(),
                tuple(examples.values()),
                file,  # type: ignore[arg-type]
                input_names=list(examples),
                output_names=outputs,
                dynamic_axes=free,
                opset_version=OPSET,
                dynamo=False,
                autograd_inlining=False,
            )
        finally:
            for name in _TRANSLATIONS:
                torch.onnx.unregister_custom_op_symbolic(name, OPSET)
    return onnx.load_from_string(file.getvalue())


def _transposed(graph: Any, matrices: Any) -> Any:
    *others, rows, columns = range(matrices.type().dim())
    return graph.op("Transpose", matrices, perm_i=[*others, columns, rows])


def _sorted(graph: Any, values: Any, *_: object) -> Any:
    """A list, the highest first. TopK keeps equal values in their order."""
    return graph.op("TopK", values, *_lengths(graph, values, range(1)), outputs=2)


def _unflattened(graph: Any, values: Any, axis: Any, sizes: Any) -> Any:
    """The exporter's own loses track of the rank, and then takes the example's shape for granted."""
    axes = range(values.type().dim())
    return _replaced(graph, values, axes[_number(axis) :][:1], sizes)


def _flattened(graph: Any, values: Any, first: Any, last: Any) -> Any:
    """The exporter's own leaves a length to be inferred, which fails when there are no boxes."""
    axes = range(values.type().dim())
    within = axes[axes[_number(first)] : axes[_number(last)] + 1]
    return _replaced(graph, values, within, graph.op("ReduceProd", *_lengths(graph, values, within)))


def _replaced(graph: Any, values: Any, axes: range, sizes: Any) -> Any:
    """The values, with new lengths in place of those of `axes`."""
    before, after = range(axes.start), range(axes.stop, values.type().dim())
    parts = [*_lengths(graph, values, before), sizes, *_lengths(graph, values, after)]
    return graph.op("Reshape", values, graph.op("Concat", *parts, axis_i=0), allowzero_i=1)


def _lengths(graph: Any, values: Any, axes: range) -> list[Any]:
    """One vector of lengths, or none if there are no axes: OpenVINO can't read an empty constant."""
    if not axes:
        return []
    return [graph.op("Gather", graph.op("Shape", values), graph.op("Constant", value_t=torch.tensor(axes)))]


def _number(constant: Any) -> int:
    return int(constant.node().t("value"))


def _log_sigmoid(graph: Any, values: Any) -> Any:
    """The exporter's own takes the logarithm of a sigmoid that has rounded to zero."""
    return graph.op("Neg", graph.op("Softplus", graph.op("Neg", values)))


def _refused(*_: object) -> Any:
    raise TypeError("traced code must not assign by index, which fixes a length if the example's is 1")


_TRANSLATIONS: dict[str, Any] = {
    "aten::index_put": _refused,
    "aten::flatten": _flattened,
    "aten::log_sigmoid": _log_sigmoid,
    "aten::mT": _transposed,
    "aten::sort": _sorted,
    "aten::unflatten": _unflattened,
}
