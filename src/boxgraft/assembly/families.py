"""The one place that picks, for a model, its family's view and pipeline."""

from functools import partial
from typing import Protocol

from boxgraft.assembly.host_inference import HostPipeline
from boxgraft.assembly.inference import Pipeline, Watch
from boxgraft.assembly.parts import Model
from boxgraft.boxes import Detections
from boxgraft.hosts.protocol import Host
from boxgraft.runtime.extractor import Extractor
from boxgraft.runtime.rcnn_views import RcnnView
from boxgraft.runtime.views import Picture, TokenView, View


class Detecting(Protocol):
    def detect(self, image: Picture, threshold: float, watch: Watch | None = None) -> Detections: ...


def view_of(model: Model, image: Picture, patches: int) -> View:
    if model.rcnn:
        return RcnnView(model.rcnn.network, model.rcnn.unit, image)
    return TokenView.of(Extractor(model.base.backbone), image, patches)


def pipeline_of(model: Model, opened: Host | None = None) -> Detecting:
    """`opened` is the model's host, if the caller has it at hand."""
    if model.host:
        return HostPipeline(model, partial(view_of, model), opened)
    if model.rcnn:
        from boxgraft.assembly.rcnn_inference import RcnnPipeline  # it brings timm, which is slow to import

        return RcnnPipeline(model)
    return Pipeline(model, partial(view_of, model))
