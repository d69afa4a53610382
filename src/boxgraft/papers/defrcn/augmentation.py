"""A labelled image as a Faster R-CNN trains on it, and the augmentations of NIFF's section 3.4."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Annotated

import torch
from msgspec import Meta
from PIL import Image, ImageEnhance
from torch import Tensor

from boxgraft.data import LabelledImage, load_image
from boxgraft.devices import device
from boxgraft.papers.defrcn.design import Design
from boxgraft.papers.defrcn.views import resized
from boxgraft.structures import ops
from boxgraft.structures.labels import IGNORED
from boxgraft.training.assignment import labels_of

CHANCE = 0.5
JITTER, SMALLEST_CROP = 0.3, 0.7

Zoom = tuple[Annotated[float, Meta(ge=0.1, le=4)], Annotated[float, Meta(ge=0.1, le=4)]]
"""The range of an image's size in training, against its size in detection."""


def drawn_zoom(zoom: Zoom, sizes: int, generator: torch.Generator) -> float:
    """One of so many even steps over the range. They are few, as each new shape has a cost to set up."""
    low, high = zoom
    return (
        high
        if sizes == 1
        else low + (high - low) * int(torch.randint(sizes, (), generator=generator)) / (sizes - 1)
    )


@dataclass(frozen=True)
class TrainingImage:
    picture: Image.Image
    boxes: Tensor
    labels: Tensor

    @staticmethod
    def of(image: LabelledImage, label_of: Mapping[str, int]) -> TrainingImage:
        return TrainingImage(load_image(image.source), torch.tensor(image.xyxy), labels_of(image, label_of))

    def mirrored(self, generator: torch.Generator) -> TrainingImage:
        """Half of the time."""
        if torch.rand((), generator=generator) >= CHANCE:
            return self
        boxes = self.boxes.clone()
        boxes[:, [0, 2]] = self.picture.width - boxes[:, [2, 0]]
        return TrainingImage(self.picture.transpose(Image.Transpose.FLIP_LEFT_RIGHT), boxes, self.labels)

    def augmented(self, generator: torch.Generator) -> TrainingImage:
        """Brightness, contrast and saturation, a mirror and a crop, each half of the time."""
        picture = self.picture
        for enhancer in (ImageEnhance.Brightness, ImageEnhance.Contrast, ImageEnhance.Color):
            chance, amount = torch.rand(2, generator=generator).tolist()
            if chance < CHANCE:
                picture = enhancer(picture).enhance(1 + JITTER * (2 * amount - 1))
        return replace(self, picture=picture).mirrored(generator)._cropped(generator)

    def _cropped(self, generator: torch.Generator) -> TrainingImage:
        if torch.rand((), generator=generator) >= CHANCE:
            return self
        whole = torch.tensor(self.picture.size)
        size = (whole * (SMALLEST_CROP + (1 - SMALLEST_CROP) * torch.rand(2, generator=generator))).ceil()
        corner = ((whole - size) * torch.rand(2, generator=generator)).floor()
        boxes = ops.clip(self.boxes - corner.repeat(2), *size.tolist())
        seen = ops.area(boxes) / ops.area(self.boxes)
        left, top, right, bottom = torch.cat([corner, corner + size]).tolist()
        labels = self.labels.masked_fill(seen < 0.4, IGNORED)
        return TrainingImage(self.picture.crop((left, top, right, bottom)), boxes[seen > 0], labels[seen > 0])

    def tensors(self, design: Design, zoom: float = 1) -> tuple[Tensor, Tensor, Tensor]:
        """The pixels, boxes and labels at the network's size, on its device."""
        size = design.fitted(self.picture.size, zoom)
        factor = (torch.tensor(size) / torch.tensor(self.picture.size)).repeat(2)
        return resized(self.picture, size), (self.boxes * factor).to(device()), self.labels.to(device())
