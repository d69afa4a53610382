"""The one place that picks, for a model, its family's view and pipeline."""

from functools import partial
from typing import Protocol

from boxgraft.hosts.base import HostPipeline
from boxgraft.hosts.protocol import Host
from boxgraft.inference.model import Model
from boxgraft.inference.pipeline import Pipeline, Watch
from boxgraft.papers.defrcn.views import RcnnView
from boxgraft.runtime.extractor import Extractor
from boxgraft.runtime.views import Picture, TokenView, View
from boxgraft.structures import Detections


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
        from boxgraft.papers.defrcn.base import RcnnPipeline  # it brings timm, which is slow to import

        return RcnnPipeline(model)
    return Pipeline(model, partial(view_of, model))
