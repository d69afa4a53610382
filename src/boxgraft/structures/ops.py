"""Arithmetic on tensors of xyxy boxes. Pairs of boxes broadcast: `iou(a[:, None], b)` is a matrix."""

import torch
from torch import Tensor

from boxgraft.structures.lengths import lengths

EPSILON = 1e-7


def sizes(boxes: Tensor) -> Tensor:
    return boxes[..., 2:] - boxes[..., :2]


def centres(boxes: Tensor) -> Tensor:
    return (boxes[..., :2] + boxes[..., 2:]) / 2


def around(centre: Tensor, size: Tensor) -> Tensor:
    return torch.cat([centre - size / 2, centre + size / 2], -1)


def grow(boxes: Tensor, factor: float) -> Tensor:
    return around(centres(boxes), sizes(boxes) * factor)


def area(boxes: Tensor) -> Tensor:
    width, height = sizes(boxes).unbind(-1)
    return width * height


def clip(boxes: Tensor, width: float, height: float) -> Tensor:
    return boxes.clamp(min=0).minimum(lengths(width, height, width, height).to(boxes))


def intersection(a: Tensor, b: Tensor) -> Tensor:
    width, height = (a[..., 2:].minimum(b[..., 2:]) - a[..., :2].maximum(b[..., :2])).clamp(min=0).unbind(-1)
    return width * height


def iou(a: Tensor, b: Tensor) -> Tensor:
    shared = intersection(a, b)
    return shared / (area(a) + area(b) - shared + EPSILON)


def share_inside(a: Tensor, b: Tensor) -> Tensor:
    """How much of `a` lies in `b`, from 0 to 1."""
    return intersection(a, b) / (area(a) + EPSILON)


def best(overlaps: Tensor) -> tuple[Tensor, Tensor]:
    """Each row's largest value and its column. With no columns, zeros."""
    if overlaps.shape[1] == 0:
        return overlaps.new_zeros(len(overlaps)), overlaps.new_zeros(len(overlaps), dtype=torch.long)
    value, column = overlaps.max(1)
    return value, column


def shift(boxes: Tensor, deltas: Tensor) -> Tensor:
    """Move centres by a share of the size, and scale sizes by an exponential, as R-CNN does."""
    size = sizes(boxes)
    return around(centres(boxes) + deltas[..., :2] * size, size * deltas[..., 2:].clamp(-2, 2).exp())


def jitter(boxes: Tensor, spread: float, generator: torch.Generator) -> Tensor:
    """A random box near each box: some all but the same, some about `spread` of its size away."""
    reach = spread * torch.rand(len(boxes), 1, generator=generator)
    noise = torch.randn(len(boxes), 4, generator=generator) * reach * torch.tensor([0.6, 0.6, 1, 1])
    return shift(boxes, noise.to(boxes.device))


def mirrored(boxes: Tensor, width: float) -> Tensor:
    """The boxes of an image of this width, once its left and right are swapped."""
    left, top, right, bottom = boxes.unbind(-1)
    return torch.stack([width - right, top, width - left, bottom], -1)


def turned(boxes: Tensor, width: float) -> Tensor:
    """The boxes of an image of this width, after a quarter turn anticlockwise."""
    return mirrored(boxes, width)[..., [1, 0, 3, 2]]
