"""A labelled image as a proposer trains on it: a map of tokens, with boxes in units of patches."""

from collections.abc import Mapping
from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn import functional as F

from boxgraft.data import LabelledImage
from boxgraft.heads.proposer import patch_centres
from boxgraft.runtime.views import TokenView
from boxgraft.structures import ops

SIDE = 32
"""An augmented scene is at most this many patches a side, so a step costs the same at any scale."""
ZOOM = 1.8
DROPOUT = 0.4


@dataclass(frozen=True)
class Scene:
    raw: Tensor
    """The backbone's (H, W, C)."""
    boxes: Tensor
    weights: Tensor
    """How much each box counts."""
    ignored: Tensor
    """Boxes that are neither examples nor background."""
    background: Tensor
    """(H, W): how far each patch outside the boxes may be trained as background, from 0 to 1."""

    @staticmethod
    def of(
        view: TokenView, image: LabelledImage, background: Tensor, weight_of: Mapping[str, float]
    ) -> Scene:
        """`background` is a map of any size. Classes that `weight_of` doesn't name weigh 1."""
        boxes, ignored = torch.tensor(image.xyxy) * view.patches_per_pixel, torch.tensor(image.ignored)
        weights = torch.tensor([weight_of.get(name, 1.0) for name in image.names])
        background = F.adaptive_avg_pool2d(background[None], (view.raw.shape[0], view.raw.shape[1]))[0]
        return Scene(view.raw, boxes[~ignored], weights[~ignored], boxes[ignored], background)

    def augmented(self, generator: torch.Generator) -> Scene:
        """The map cropped, stretched, mirrored and short of some channels, with no new backbone pass."""
        rows, columns = self.raw.shape[:2]
        stretch, zoom, aspect, aim, x, y, mirror, drop = torch.rand(8, generator=generator).tolist()
        zoom, aspect = (ZOOM ** (2 * zoom - 1.2), ZOOM ** (aspect / 2 - 0.25)) if stretch < 0.6 else (1, 1)
        focus = torch.rand(2, generator=generator) * torch.tensor([columns, rows])
        if len(self.boxes) and aim < 0.9:
            box = self.boxes[int(self.weights.multinomial(1, generator=generator))]
            focus, zoom = ops.centres(box), min(zoom, 1.3 * SIDE / float(ops.sizes(box).max()))
        left, width, new_width = _cut(columns, zoom * aspect, float(focus[0]), x)
        top, height, new_height = _cut(rows, zoom / aspect, float(focus[1]), y)

        def carry(values: Tensor) -> Tensor:
            values = values[top : top + height, left : left + width]
            values = (values.flip(1) if mirror < 0.5 else values).float()
            if (height, width) == (new_height, new_width):
                return values
            planes = F.interpolate(values[None].permute(0, 3, 1, 2), (new_height, new_width), mode="bilinear")
            return planes[0].permute(1, 2, 0)

        whole = torch.cat([self.boxes, self.ignored]) - torch.tensor([left, top] * 2)
        whole = whole * torch.tensor([new_width / width, new_height / height] * 2)
        if mirror < 0.5:
            whole = ops.mirrored(whole, new_width)
        boxes = ops.clip(whole, new_width, new_height)
        seen = ops.area(boxes) / ops.area(whole)
        kept = (seen > 0.4) & (torch.arange(len(boxes)) < len(self.boxes))
        raw = carry(self.raw) * (torch.rand(self.raw.shape[2], generator=generator) > DROPOUT * drop)
        weights, background = self.weights[kept[: len(self.boxes)]], carry(self.background[..., None])[..., 0]
        return Scene(raw, boxes[kept], weights, boxes[~kept & (seen > 0)], background)


def covered(boxes: Tensor, rows: int, columns: int) -> Tensor:
    """(H * W, N): whether each patch's centre lies in each box."""
    offsets = (patch_centres(rows, columns)[:, None] - ops.centres(boxes)).abs()
    return (offsets < ops.sizes(boxes) / 2).all(2)


def _cut(length: int, zoom: float, focus: float, chance: float) -> tuple[int, int, int]:
    """Along one axis: where the crop starts, its length, and its length after the zoom."""
    new = min(max(2 * int(length * zoom / 2), 4), SIDE)  # few distinct shapes keep convolutions quick
    taken = min(round(new / zoom), length)
    start = round(focus - taken * (0.2 + 0.6 * chance))
    return min(max(start, 0), length - taken), taken, new
