"""A model as one ONNX file: the code that detects, traced, around the backbone's graph."""

import json
from dataclasses import dataclass, replace
from numbers import Integral

import numpy as np
import onnx
import torch
from onnx import compose, helper, numpy_helper, parser
from torch import Tensor

from boxgraft.defaults import THRESHOLD
from boxgraft.devices import device
from boxgraft.errors import BoxgraftError
from boxgraft.export import checking, resizing
from boxgraft.export.cutting import cut
from boxgraft.export.running import Exported
from boxgraft.export.stages import Plan
from boxgraft.export.tracing import BACKBONE, finder
from boxgraft.files import Output
from boxgraft.hosts.base import HostedBase
from boxgraft.inference.model import Model
from boxgraft.inference.vit_base import VitBase
from boxgraft.progress import track
from boxgraft.runtime import engines, graphs
from boxgraft.runtime.writing import OPSET

LONGEST_SIDE = 16384
RESULTS = "float[found, 4] xyxy, float[found] scores, int64[found] labels"


@dataclass(frozen=True)
class Form:
    """What the file takes and gives."""

    portable: bool = False
    """With the image as its only input, and numbers as its only outputs."""
    size: tuple[int, int] | None = None
    """The width and height of every image, or None for any."""
    threshold: float = THRESHOLD

    def __post_init__(self) -> None:
        sides = self.size if isinstance(self.size, tuple | list) else ()
        valid = [one for one in sides if isinstance(one, Integral) and 0 < int(one) <= LONGEST_SIDE]
        if self.size is not None and not len(valid) == len(sides) == 2:
            raise BoxgraftError(
                f"the size must be a width and a height of 1 to {LONGEST_SIDE}, not {self.size!r}"
            )


def export_model(model: Model, out: Output, form: Form, detect: checking.Detect) -> None:
    """The file is written only if it finds what `detect` does."""
    for one in track([model], "Exporting"):
        whole = _whole(one, form)
        # Few boxes in a synthetic picture pass a usual threshold, and a portable file has no other.
        for each in dict.fromkeys([replace(form, threshold=0) if form.portable else form, form]):
            content = _finished(whole, one, each)
            checking.check(Exported(content, "the exported graph"), detect, checking.trials(form.size))
    with out.writing() as scratch:
        scratch.write_bytes(content)


def plan_of(model: Model) -> Plan | None:
    """The model for a quick start, if it is one that the CPU's engine runs."""
    if isinstance(model.base, HostedBase) or any(domain.adapter for domain in model.domains):
        return None
    if (
        not isinstance(model.base.native, VitBase)
        or device().type != "cpu"
        or not engines.int8_graph(model.base.native.backbone)
    ):
        return None
    return Plan(
        model.classes,
        list(model.learned),
        cut(traced_model(model), lambda _: engines.entry(model.base.native.backbone)),
    )


def traced_model(model: Model, example: Tensor | None = None) -> onnx.ModelProto:
    """From `image` and `least` to results, with a stand-in for each pass of a transformer.

    The graph is the same whatever the `example` image.
    """
    find, shown = finder(model), torch.tensor([name not in model.hidden for name in model.label_of])
    place = shown.cumsum(0) - 1

    def detect(image: Tensor, threshold: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        boxes, scores, labels = find(image, threshold)
        [keep] = shown[labels].nonzero().unbind(1)
        return boxes[keep], scores[keep], place[labels[keep]]

    image = torch.zeros(48, 64, 3, dtype=torch.uint8) if example is None else example
    return graphs.traced(
        detect, {"image": image, "least": torch.tensor(THRESHOLD)}, ["xyxy", "scores", "labels"]
    )


def _whole(model: Model, form: Form) -> onnx.ModelProto:
    backbone = _backbone(model) if isinstance(model.base.native, VitBase) else None
    whole = traced_model(model)
    if backbone:
        _insert(whole, backbone)
    if form.portable:
        resizing.spell_out(whole.graph)
    if form.size:
        width, height = map(int, form.size)
        whole.graph.input[0].CopyFrom(
            helper.make_tensor_value_info("image", onnx.TensorProto.UINT8, [height, width, 3])
        )
    whole.ClearField("opset_import")
    whole.opset_import.append(helper.make_opsetid("", OPSET))
    return whole


def _backbone(model: Model) -> onnx.ModelProto:
    if (engine := engines.int8_graph(model.base.native.backbone)) is None:
        raise BoxgraftError(
            f"the backbone {model.base.native.backbone.name} has layers that can't be exported"
        )
    return onnx.load_from_string(engine.graph)


def _insert(whole: onnx.ModelProto, backbone: onnx.ModelProto) -> None:
    """Each scale's stand-in becomes a loop over its tiles. All share one copy of the weights."""
    body = compose.add_prefix_graph(backbone.graph, "backbone/")
    whole.graph.initializer.extend(body.initializer)
    body.ClearField("initializer")
    for node in whole.graph.node:
        if node.op_type == BACKBONE:
            node.CopyFrom(helper.make_node("Scan", node.input, node.output, body=body, num_scan_inputs=1))


def _finished(whole: onnx.ModelProto, model: Model, form: Form) -> bytes:
    """With the ends that PyTorch has no tensors for: an input that may be left out, and strings."""
    file = onnx.ModelProto()
    file.CopyFrom(whole)
    graph, facts = file.graph, {"classes": model.classes, "taught": list(model.learned)}
    usual = f"Constant<value_float={form.threshold:f}>()"
    if form.portable:
        ends = parser.parse_graph(f"ends () => ({RESULTS}) {{ least = {usual} }}")
    else:
        ends = parser.parse_graph(f"""
            ends (optional(float) threshold) => ({RESULTS}, string[found] names) {{
                given = OptionalHasElement(threshold)
                least = If(given) <
                    then_branch = chosen () => (float own) {{ own = OptionalGetElement(threshold) }},
                    else_branch = usual () => (float default) {{ default = {usual} }}>
            }}""")
        graph.node.append(helper.make_node("Gather", ["classes", "labels"], ["names"]))
        graph.initializer.append(numpy_helper.from_array(np.array(model.classes, object), "classes"))
    del graph.input[1:], graph.output[:]
    graph.input.extend(ends.input)
    graph.output.extend(ends.output)
    for node in reversed(ends.node):
        graph.node.insert(0, node)
    properties = {**facts, "threshold": form.threshold}
    helper.set_model_props(file, {name: json.dumps(value) for name, value in properties.items()})
    return bytes(file.SerializeToString())
