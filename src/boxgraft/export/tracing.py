"""Detection as an exporter can trace it: the same pipelines, on views that are made of tensors alone."""

from collections.abc import Callable, Collection
from copy import copy
from dataclasses import replace
from functools import partial
from types import SimpleNamespace
from typing import Any

import torch
from torch import Tensor

from boxgraft.backbones.adapter import Adapter
from boxgraft.devices import on_cpu
from boxgraft.heads import pooling
from boxgraft.heads.proposer import BLOCKS
from boxgraft.inference.model import Model
from boxgraft.inference.pipeline import Pipeline
from boxgraft.papers.defrcn.base import RcnnBase
from boxgraft.papers.defrcn.networks import Network
from boxgraft.papers.defrcn.views import RcnnView
from boxgraft.runtime import engines
from boxgraft.runtime.extractor import grid, tokens_of
from boxgraft.runtime.views import TokenView, Views
from boxgraft.runtime.weights import STRIDE, BackboneId
from boxgraft.structures.lengths import lengths, whole
from boxgraft.structures.results import Found

BACKBONE = "Backbone"
"""The operator that stands in for the transformer, whose graph is made apart. `engine` names that graph."""


def finder(model: Model, wanted: Collection[str]) -> Callable[[Tensor, Tensor], Found]:
    """From pixels (H, W, 3) and a threshold to detections: those `wanted`, and perhaps others."""
    pipeline, base = Pipeline(model), model.base.native
    view_of: Any = partial(_token_view, base.backbone)
    if isinstance(base, RcnnBase):
        # The trace runs on the CPU, so it gets networks of its own, and a GPU's stay where they are.
        base = replace(base, network=replace(base.network), teacher=base.teacher and replace(base.teacher))
        with on_cpu():  # They are built now: those built in a trace would hold no numbers, and be kept.
            _ = (
                base.network.module,
                base.teacher and base.teacher.module,
                base.network.imagenet(base.calibrator),
            )
        view_of = partial(_RcnnView, base)

    @on_cpu()
    def find(image: Any, threshold: Tensor) -> Found:
        """Pixels stand in for the picture, which is only handed on to the views."""
        return pipeline.find(Views(image, view_of, image.shape[0] * image.shape[1]), threshold, wanted).found

    return find


class _Resize(torch.autograd.Function):
    """With the filters that Pillow has."""

    @staticmethod
    def forward(_: Any, images: Tensor, shape: Any, mode: str) -> Tensor:
        return images.new_zeros(shape.unbind())

    @staticmethod
    def symbolic(graph: Any, images: Any, shape: Any, mode: str) -> Any:
        unused = graph.op("prim::Constant").setType(torch.OptionalType.ofTensor())
        options = {"mode_s": mode, "antialias_i": 1, "cubic_coeff_a_f": -0.5, "exclude_outside_i": 1}
        resized = graph.op("Resize", images, unused, unused, shape, **options)
        return resized.setType(images.type().with_sizes([1, None, None, 3]))


class _Backbone(torch.autograd.Function):
    @staticmethod
    def forward(_: Any, tiles: Tensor, patch: int, channels: int, engine: str) -> Tensor:
        return torch.ones(tiles.shape[0], tiles.shape[1] // patch, tiles.shape[2] // patch, channels)

    @staticmethod
    def symbolic(graph: Any, tiles: Any, patch: int, channels: int, engine: str) -> Any:
        kind = tiles.type().with_dtype(torch.float32).with_sizes([None, None, None, channels])
        return graph.op(f"boxgraft::{BACKBONE}", tiles, engine_s=engine).setType(kind)


def _resized(image: Tensor, size: tuple[int, int], mode: str) -> Tensor:
    return _Resize.apply(image[None], lengths(1, size[1], size[0], 3), mode)[0]


def _token_view(backbone: BackboneId, image: Any, patches: int, adapter: Adapter | None) -> TokenView:
    patch, size = backbone.patch, (image.shape[1], image.shape[0])

    def run(tiles: Tensor) -> Tensor:
        return _Backbone.apply(tiles, patch, BLOCKS * backbone.width, engines.entry(backbone, adapter))

    def tokens(patches: int, spots: Tensor | None = None) -> Tensor:
        columns, rows = grid(size, patches)
        return tokens_of(
            run, _resized(image, (columns * patch, rows * patch), "cubic"), patch, patches, spots
        )

    return TokenView(tokens(patches), size, tokens)


class _RcnnView(RcnnView):
    """Without what needs real numbers: Pillow, the cache, and the parting of boxes into batches."""

    def __init__(self, rcnn: RcnnBase, pixels: Tensor, *_: object) -> None:
        design, size = rcnn.network.design, lengths(pixels.shape[1], pixels.shape[0])
        self.network, self.unit, self.passing = rcnn.network, rcnn.unit, True
        self._teacher, self._pixels = rcnn.teacher, pixels
        self.image: Any = SimpleNamespace(width=pixels.shape[1], height=pixels.shape[0])
        # `Design.fitted`, in tensors: its `min` and `round` would fix the example's size.
        zoom = (design.short_side / size.amin(0).double()).minimum(design.long_side / size.amax(0).double())
        width, height = map(whole, (STRIDE * (zoom / STRIDE * size).round().clamp(min=2)).unbind())
        self.factor = (lengths(width, height) / size).repeat(2)
        self.patches_per_pixel = self.factor / STRIDE
        self.size = width, height
        self.res3 = rcnn.network.resnet.res3(_resized(pixels, self.size, "linear"))

    def through(self, network: Network) -> RcnnView:
        other = copy(self)
        other.network, other._last = self._teacher or network, None
        vars(other).pop("res4", None)
        return other

    def _pooled(self, boxes: Tensor) -> Tensor:
        return self.network.module.head(self.rois(boxes))

    def _original(self) -> Tensor:
        size = lengths(self.image.width, self.image.height).minimum(lengths(*self.size))
        width, height = map(whole, size.unbind())
        return _resized(self._pixels, (width, height), "linear")

    def untouched(self, boxes: Tensor) -> Tensor:
        return pooling.mean(self._untouched_map, boxes * self.patches_per_pixel / 2)
