"""Pillow's resizing as two matrix products. Not every runtime heeds the `antialias` of `Resize`."""

from typing import Any

import onnx
from onnx import TensorProto, helper

from boxgraft.runtime.writing import Writer


def is_resizing(node: onnx.NodeProto) -> bool:
    """Whether the node takes the image, (1, H, W, 3) in uint8, to the shape that is its last input."""
    return node.op_type == "Resize" and any(one.name == "antialias" and one.i for one in node.attribute)


def spell_out(graph: onnx.GraphProto) -> None:
    write = Writer("resizing/")
    for node in graph.node:
        if is_resizing(node):
            _resize(write, node.input[0], node.input[-1], helper.get_node_attr_value(node, "mode").decode())
            write.nodes[-1].output[0] = node.output[0]
        else:
            write.nodes.append(node)
    graph.ClearField("node")
    graph.node.extend(write.nodes)
    graph.initializer.extend(write.constants)


def _resize(write: Writer, image: str, shape: str, mode: str) -> None:
    def weights(axis: int) -> Any:
        lengths = (
            write.Cast(write.Gather(one, axis), to=TensorProto.FLOAT) for one in (write.Shape(image), shape)
        )
        return _weights(write, *lengths, mode=mode)

    planes = write.Transpose(write.Cast(image, to=TensorProto.FLOAT), perm=[0, 3, 1, 2])
    planes = write.Clip(write.Round(write.MatMul(planes, write.Transpose(weights(2)))), 0.0, 255.0)
    planes = write.Clip(write.Round(write.MatMul(weights(1), planes)), 0.0, 255.0)
    write.Cast(write.Transpose(planes, perm=[0, 2, 3, 1]), to=TensorProto.UINT8)


def _weights(write: Writer, *lengths: str, mode: str) -> Any:
    """(new, old): the share that each new pixel takes from each old one, along an axis."""
    old, new = lengths
    zoom = write.Div(old, new)
    centres = write.Mul(write.Unsqueeze(write.Range(0.5, new, 1.0), [1]), zoom)
    apart = write.Abs(write.Div(write.Sub(write.Range(0.5, old, 1.0), centres), write.Max(zoom, 1.0)))
    shares = write.Relu(write.Sub(1.0, apart))
    if mode == "cubic":  # Keys' kernel with a = -0.5, as a sum of truncated powers
        far = write.Relu(write.Sub(2.0, apart))
        outer = write.Mul(write.Mul(far, far), write.Mul(write.Sub(far, 1.0), 0.5))
        shares = write.Add(
            outer, write.Mul(write.Mul(shares, shares), write.Sub(1.0, write.Mul(shares, 2.0)))
        )
    return write.Div(shares, write.ReduceSum(shares, [1]))
