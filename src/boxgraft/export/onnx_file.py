"""A model as one ONNX file: the code that detects, traced, around the backbone's graph."""

import json

import numpy as np
import onnx
import torch
from onnx import compose, helper, numpy_helper, parser
from torch import Tensor

from boxgraft.defaults import THRESHOLD
from boxgraft.errors import BoxgraftError
from boxgraft.export.tracing import BACKBONE, finder
from boxgraft.files import Output
from boxgraft.inference.model import Model
from boxgraft.progress import track
from boxgraft.runtime import engines, graphs


def export_model(model: Model, out: Output) -> None:
    with out.writing() as scratch, scratch.open("wb") as file:
        file.writelines(_graph(one).SerializeToString() for one in track([model], "Exporting"))


def _graph(model: Model) -> onnx.ModelProto:
    find, shown = finder(model), torch.tensor([name not in model.hidden for name in model.names])
    place = shown.cumsum(0) - 1

    def detect(image: Tensor, threshold: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        boxes, scores, labels = find(image, threshold)
        [keep] = shown[labels].nonzero().unbind(1)
        return boxes[keep], scores[keep], place[labels[keep]]

    backbone = None if model.rcnn else _backbone(model)
    examples = {"image": torch.zeros(48, 64, 3, dtype=torch.uint8), "least": torch.tensor(THRESHOLD)}
    whole = graphs.traced(detect, examples, ["xyxy", "scores", "labels"], {"aten::flatten": graphs.flattened})
    if backbone:
        _insert(whole, backbone)
    _finish(whole.graph, model.classes)
    helper.set_model_props(whole, {"classes": json.dumps(model.classes)})
    return whole


def _backbone(model: Model) -> onnx.ModelProto:
    if (engine := engines.int8_graph(model.base.backbone)) is None:
        raise BoxgraftError(f"the backbone {model.base.backbone.name} has layers that can't be exported")
    return onnx.load_from_string(engine.graph)


def _insert(whole: onnx.ModelProto, backbone: onnx.ModelProto) -> None:
    """Each scale's stand-in becomes a loop over its tiles. All share one copy of the weights."""
    body = compose.add_prefix_graph(backbone.graph, "backbone/")
    whole.graph.initializer.extend(body.initializer)
    body.ClearField("initializer")
    for node in whole.graph.node:
        if node.op_type == BACKBONE:
            node.CopyFrom(helper.make_node("Scan", node.input, node.output, body=body, num_scan_inputs=1))
    whole.ClearField("opset_import")
    whole.opset_import.extend(backbone.opset_import)


def _finish(graph: onnx.GraphProto, classes: list[str]) -> None:
    """What PyTorch has no tensors for: an input that may be left out, and strings."""
    ends = parser.parse_graph(f"""
        ends (optional(float) threshold) =>
             (float[found, 4] xyxy, float[found] scores, int64[found] labels, string[found] names) {{
            given = OptionalHasElement(threshold)
            least = If(given) <
                then_branch = chosen () => (float own) {{ own = OptionalGetElement(threshold) }},
                else_branch = usual () => (float default) {{ default = Constant<value_float={THRESHOLD}>() }}>
            names = Gather(classes, labels)
        }}""")
    graph.input[1].CopyFrom(ends.input[0])
    graph.ClearField("output")
    graph.output.extend(ends.output)
    graph.node.insert(0, ends.node[1])
    graph.node.insert(0, ends.node[0])
    graph.node.append(ends.node[2])
    graph.initializer.append(numpy_helper.from_array(np.array(classes, object), "classes"))
