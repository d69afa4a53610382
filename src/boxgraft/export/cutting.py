"""Cutting a traced graph into stages at its stand-ins."""

from collections import defaultdict
from collections.abc import Iterator

import onnx
from onnx import TensorProto, helper, shape_inference

from boxgraft.export.resizing import is_resizing
from boxgraft.export.stages import Call, Stage
from boxgraft.export.tracing import BACKBONE


def engine_of(node: onnx.NodeProto) -> str | None:
    """The name of the backbone's graph that a node stands in for, if any."""
    return helper.get_node_attr_value(node, "engine").decode() if node.op_type == BACKBONE else None


def cut(model: onnx.ModelProto) -> list[Stage]:
    """A node goes in the stage after the last stand-in that it depends on."""
    graph = model.graph
    calls: dict[int, list[Call]] = defaultdict(list)
    nodes: dict[int, list[onnx.NodeProto]] = defaultdict(list)
    constants = [node for node in graph.node if node.op_type == "Constant"]
    depth: dict[str, int] = defaultdict(int)
    for node in _needed(graph):
        stage = max((depth[name] for name in _reads(node)), default=0)
        if node.op_type == BACKBONE or is_resizing(node):
            stage += 1
            calls[stage].append(Call(engine_of(node), node.input[-1], node.output[0]))
        elif node.op_type != "Constant":
            nodes[stage].append(node)
        depth.update(dict.fromkeys(node.output, stage))

    kinds = _types(model)
    wanted = {one.name for one in graph.output}
    stages = []
    for stage in range(max(depth.values()), -1, -1):
        read = {name for node in nodes[stage] for name in _reads(node)}
        own = [node for node in constants if node.output[0] in read] + nodes[stage]
        weights = [one for one in graph.initializer if one.name in read]
        made = {name for node in own for name in node.output}
        inputs = (read - made - {one.name for one in weights}) & kinds.keys()
        ends = (
            [helper.make_tensor_value_info(name, kinds[name], None) for name in sorted(names)]
            for names in (inputs, made & wanted)
        )
        part = helper.make_graph(own, "stage", next(ends), next(ends), weights)
        opsets = [one for one in model.opset_import if not one.domain]
        stages.append(
            Stage(
                calls[stage],
                helper.make_model(
                    part, opset_imports=opsets, ir_version=model.ir_version
                ).SerializeToString(),
            )
        )
        wanted |= inputs | {call.input for call in calls[stage]}
    return stages[::-1]


def _needed(graph: onnx.GraphProto) -> list[onnx.NodeProto]:
    """The nodes that the outputs depend on, in order."""
    wanted, kept = {one.name for one in graph.output}, []
    for node in reversed(graph.node):
        if wanted.intersection(node.output):
            kept.append(node)
            wanted.update(_reads(node))
    return kept[::-1]


def _reads(node: onnx.NodeProto) -> Iterator[str]:
    """Pillow has the pixels, so resizing needs only the new shape. A branch may read from outside itself."""
    yield from node.input[-1:] if is_resizing(node) else node.input
    for attribute in node.attribute:
        for inner in attribute.g.node:
            yield from _reads(inner)


def _types(model: onnx.ModelProto) -> dict[str, int]:
    """The element type of each value of the outer graph."""
    for node in model.graph.node:
        if node.op_type == BACKBONE:
            model.graph.value_info.append(
                helper.make_tensor_value_info(node.output[0], TensorProto.FLOAT, None)
            )
    graph = shape_inference.infer_shapes(model).graph
    return {
        one.name: one.type.tensor_type.elem_type for one in [*graph.input, *graph.value_info, *graph.output]
    }
