"""A model as one ONNX file: the code that detects, traced, around the backbone's graph."""

import json
from collections.abc import Collection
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
from boxgraft.export.cutting import cut, engine_of
from boxgraft.export.running import Exported
from boxgraft.export.stages import Plan
from boxgraft.export.tracing import finder
from boxgraft.files import Output
from boxgraft.hosts.base import HostedBase
from boxgraft.inference.model import Model
from boxgraft.inference.vit_base import VitBase
from boxgraft.progress import track
from boxgraft.runtime import engines, graphs
from boxgraft.runtime.writing import OPSET

LONGEST_SIDE = 16384
MOST_BYTES = 1.8e9
"""Of backbones. A whole file must stay under 2 GiB."""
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


def plan_of(model: Model, wanted: Collection[str]) -> Plan | None:
    """The model for a quick start on these classes, if it is one that the CPU's engine runs."""
    if isinstance(model.base, HostedBase) or device().type != "cpu" or not _backbones(model):
        return None
    return Plan(model.classes, list(model.learned), cut(traced_model(model, wanted)))


def traced_model(model: Model, wanted: Collection[str], example: Tensor | None = None) -> onnx.ModelProto:
    """From `image` and `least` to results, with a stand-in for each pass of a transformer.

    The graph is the same whatever the `example` image.
    """
    find, shown = finder(model, wanted), torch.tensor([name in wanted for name in model.label_of])
    place = torch.tensor([name not in model.hidden for name in model.label_of]).cumsum(0) - 1

    def detect(image: Tensor, threshold: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        boxes, scores, labels = find(image, threshold)
        [keep] = shown[labels].nonzero().unbind(1)
        return boxes[keep], scores[keep], place[labels[keep]]

    image = torch.zeros(48, 64, 3, dtype=torch.uint8) if example is None else example
    return graphs.traced(
        detect, {"image": image, "least": torch.tensor(THRESHOLD)}, ["xyxy", "scores", "labels"]
    )


def _whole(model: Model, form: Form) -> onnx.ModelProto:
    backbones = _backbones(model)
    if sum(map(len, backbones.values())) > MOST_BYTES:
        raise BoxgraftError(
            f"this model runs {len(backbones)} backbones, which is more than an ONNX file holds"
        )
    whole = traced_model(model, model.classes)
    for number, (name, graph) in enumerate(backbones.items()):
        body = compose.add_prefix_graph(onnx.load_from_string(graph).graph, f"backbone{number}/")
        _insert(whole.graph, name, body)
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


def _backbones(model: Model) -> dict[str, bytes]:
    """The transformer's graph with each adapter and with none, by the name that a stand-in has for it."""
    base, found = model.base.native, {}
    if isinstance(base, VitBase):
        for adapter in dict.fromkeys([None, *(domain.adapter for domain in model.domains)]):
            if (engine := engines.int8_graph(base.backbone, adapter)) is None:
                raise BoxgraftError(f"the backbone {base.backbone.name} has layers that can't be exported")
            found[engines.entry(base.backbone, adapter)] = engine.graph
    return found


def _insert(graph: onnx.GraphProto, name: str, body: onnx.GraphProto) -> None:
    """Each of a backbone's stand-ins becomes a loop over its tiles. All share one copy of the weights."""
    graph.initializer.extend(body.initializer)
    body.ClearField("initializer")
    for node in graph.node:
        if engine_of(node) == name:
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
