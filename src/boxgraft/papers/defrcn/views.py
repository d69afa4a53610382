"""An image as a network of the `defrcn` family sees it."""

from collections.abc import Callable
from functools import cached_property

import numpy as np
import torch
import xxhash
from PIL import Image
from safetensors.torch import load, save
from torch import Tensor
from torch.nn import functional as F

from boxgraft.data import LabelledImage, load_image
from boxgraft.devices import device, has_bfloat16
from boxgraft.heads import pooling
from boxgraft.heads.proposer import Proposals, Proposer
from boxgraft.papers.defrcn.networks import Network, resnet
from boxgraft.runtime import cache
from boxgraft.runtime.extractor import digest
from boxgraft.runtime.views import Picture
from boxgraft.runtime.weights import STRIDE, BackboneId
from boxgraft.structures import ops
from boxgraft.structures.lengths import lengths

RECIPE = 2
"""Raise it when the network's definition changes, so that cached results are rebuilt."""
AT_ONCE = 256
"""RoIs in one pass of res5, which bounds its memory."""
WIDE = 2000


def resized(picture: Image.Image, size: tuple[int, int]) -> Tensor:
    """(H, W, 3) in uint8, on the device."""
    pixels = np.array(picture.resize(size, Image.Resampling.BILINEAR, reducing_gap=2))
    return torch.from_numpy(pixels).to(device())


class RcnnView:
    """Boxes are in the image's own pixels, and results are on the CPU.

    For a labelled image they are cached on disk, so a lesson that leaves the network alone reuses them.
    A fine-tuned network is `passing`: the next draw makes another, so only its backbone's results are cached.
    """

    _last: tuple[Tensor, Tensor] | None = None

    def __init__(self, network: Network, unit: float, image: Picture, *, passing: bool = False) -> None:
        self.network, self.unit, self.image, self.passing = network, unit, image, passing
        self.size = network.design.fitted((image.width, image.height))
        self.factor = torch.tensor([self.size[0] / image.width, self.size[1] / image.height] * 2)
        self.patches_per_pixel = self.factor / STRIDE

    def through(self, network: Network) -> RcnnView:
        """The same image in another network on the same backbone, sharing the pass of the frozen stages."""
        other = RcnnView(network, self.unit, self.image)
        other.res3 = self.res3
        return other

    def propose(self, proposer: Proposer | None = None, least: float | Tensor = 0) -> Proposals:
        def compute() -> dict[str, Tensor]:
            return vars(self.network.module.guess(self.res4).best(self.network.design.proposals))

        found = self._of_network(compute, "proposals")
        return Proposals(found["boxes"] / self.factor, found["quality"])

    def candidates(self, proposer: Proposer | None = None) -> Tensor:
        def compute() -> dict[str, Tensor]:
            return {"boxes": self.network.module.guess(self.res4).best(WIDE).boxes}

        return self._of_network(compute, "candidates")["boxes"] / self.factor

    def rois(self, boxes: Tensor) -> Tensor:
        """The RoI head's input, on the device."""
        return self.network.module.rois(self.res4, (boxes * self.factor).to(device()))

    def pooled(self, boxes: Tensor) -> Tensor:
        """The mean of res5 over each box. The last boxes' are kept, since their deltas are asked for next."""
        if self._last is None or self._last[0] is not boxes:
            self._last = boxes, self._pooled(boxes)
        return self._last[1]

    def decoded(self, proposals: Tensor, index: Tensor, labels: Tensor) -> Tensor:
        """Some proposals, moved by their labels' deltas. A class that the head lacks borrows its likes'."""
        from boxgraft.papers.defrcn.roi_head import CODER  # it brings timm, which is slow to import

        head, pooled = self.network.module.head, self.pooled(proposals).to(device())
        deltas = head.deltas(pooled)
        borrowed = (head.logits(pooled)[:, 1:].softmax(1)[..., None] * deltas).sum(1, keepdim=True)
        deltas = torch.cat([deltas, borrowed], 1).cpu()
        return CODER.decode_single(deltas[index, labels.clamp(max=self.network.classes)], proposals[index])

    def regressed(self, boxes: Tensor) -> Tensor:
        index = torch.arange(boxes.shape[0])
        moved = self.decoded(boxes, index, torch.full_like(index, self.network.classes))
        return ops.clip(moved, self.image.width, self.image.height)

    def _pooled(self, boxes: Tensor) -> Tensor:
        def compute() -> dict[str, Tensor]:
            head = self.network.module.head
            return {"pooled": torch.cat([head(self.rois(part)) for part in boxes.split(AT_ONCE)])}

        where = xxhash.xxh3_128_hexdigest(boxes.numpy().tobytes())
        return self._of_network(compute, "pooled", where)["pooled"]

    def features(self, boxes: Tensor) -> Tensor:
        return self.in_units(self.pooled(boxes))

    def in_units(self, pooled: Tensor) -> Tensor:
        """Pooled features as rows and statistics take them."""
        return (F.normalize(pooled) if self.network.design.cosine else pooled) / self.unit

    def details(self, boxes: Tensor) -> Tensor:
        """The untouched backbone's feature: base training has not taught it to overlook anything."""
        return F.normalize(self.untouched(boxes))

    def untouched(self, boxes: Tensor) -> Tensor:
        """The mean over each box of res5 as ImageNet left it."""
        if len(boxes) == 0:
            return torch.zeros(0, self.network.backbone.width)
        return pooling.mean(self._untouched_map, boxes * self.patches_per_pixel / 2)

    def seen_by(self, calibrator: BackboneId | None, boxes: Tensor) -> Tensor:
        """`untouched`, or the same of another ImageNet network that sees the image at its original size."""
        if calibrator is None:
            return self.untouched(boxes)

        def compute() -> dict[str, Tensor]:
            network, pixels = resnet(calibrator), self._original()
            cells = lengths(pixels.shape[1], pixels.shape[0]) / (2 * STRIDE)
            return {"map": network.untouched(network.res3(pixels))[0].permute(1, 2, 0), "cells": cells}

        seen = self._kept(compute, "seen", calibrator.fingerprint)
        cells_per_pixel = seen["cells"] / lengths(self.image.width, self.image.height)
        return pooling.mean(seen["map"].contiguous(), boxes * cells_per_pixel.repeat(2))

    def _original(self) -> Tensor:
        """A photo that is larger than the detector's input is shrunk to that, which bounds its memory."""
        return resized(
            self._picture, (min(self.image.width, self.size[0]), min(self.image.height, self.size[1]))
        )

    @cached_property
    def _picture(self) -> Image.Image:
        return load_image(self.image.source) if isinstance(self.image, LabelledImage) else self.image

    @cached_property
    def res3(self) -> Tensor:
        def compute() -> dict[str, Tensor]:
            return {"map": self.network.resnet.res3(resized(self._picture, self.size))}

        return self._kept(compute, "res3")["map"].to(device(), memory_format=torch.channels_last)

    @cached_property
    def res4(self) -> Tensor:
        return self.network.module(self.res3)

    @cached_property
    def _untouched_map(self) -> Tensor:
        def compute() -> dict[str, Tensor]:
            return {"map": self.network.resnet.untouched(self.res3)[0].permute(1, 2, 0)}

        return self._kept(compute, "untouched", self.network.design.standardised)["map"].contiguous()

    @cached_property
    def _identity(self) -> object:
        assert isinstance(self.image, LabelledImage)
        precision = (device().type, has_bfloat16(device().type))
        return RECIPE, precision, self.network.backbone.fingerprint, digest(self.image.source), self.size

    def _of_network(self, compute: Callable[[], dict[str, Tensor]], *name: object) -> dict[str, Tensor]:
        if self.passing:
            return {part: tensor.cpu() for part, tensor in compute().items()}
        return self._kept(compute, *name, self.network.fingerprint)

    def _kept(self, compute: Callable[[], dict[str, Tensor]], *name: object) -> dict[str, Tensor]:
        def computed() -> dict[str, Tensor]:
            return {part: tensor.cpu() for part, tensor in compute().items()}

        if not isinstance(self.image, LabelledImage):
            return computed()
        key = cache.key(self._identity, *name)
        return load(
            cache.kept(key, lambda: save({part: one.contiguous() for part, one in computed().items()}))
        )
