"""Augmented windows of a lesson's images, on which the backbone is adapted.

A window costs the same at any scale, and keeps the heads from learning where the examples lay.
"""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
import torch
from PIL import Image, ImageEnhance
from torch import Tensor
from torch.nn import functional as F

from boxgraft.data import LabelledImage, load_image
from boxgraft.graft.settings import Adapting
from boxgraft.graft.symmetries import SYMMETRIES, Symmetry, transformed
from boxgraft.graft.tuning import class_weights
from boxgraft.structures import ops

IN_VIEW = 0.4
"""A box with less of itself in the window is ignored."""
HELD_PIXELS = 100e6


@dataclass(frozen=True)
class Window:
    pixels: Tensor
    """(H, W, 3)"""
    boxes: Tensor
    """In patches."""
    names: list[str]
    seen: Tensor
    """The share of each box that is in view."""
    ignored: Tensor
    background: Tensor
    """For each patch, how far it may be trained as background if no box covers it."""


class Windows:
    def __init__(
        self,
        images: Mapping[int, LabelledImage],
        background: Callable[[int], Tensor],
        allowed: Mapping[str, set[Symmetry]],
        scale: int,
        patch: int,
        settings: Adapting,
    ) -> None:
        """`background` gives a map of any size for an image's index."""
        self.images, self.background, self.allowed = images, background, allowed
        self.scale, self.patch, self.settings = scale, patch, settings
        self.places = [
            (index, number) for index, image in images.items() for number in np.flatnonzero(~image.ignored)
        ]
        weight_of = class_weights(images.values())
        self.chances = torch.tensor([weight_of[images[index].names[n]] ** 1.5 for index, n in self.places])
        self._pixels = scale * (patch * settings.zoom[1]) ** 2
        self._picture = lru_cache(maxsize=int(HELD_PIXELS // self._pixels))(self._load)

    def draw(self, generator: torch.Generator) -> Window:
        settings, side = self.settings, self.settings.window
        index, number = self.places[int(self.chances.multinomial(1, generator=generator))]
        image, picture = self.images[index], self._picture(index)
        whole = torch.tensor(picture.size).float()
        boxes = torch.tensor(image.xyxy) * (whole / torch.tensor([image.width, image.height])).repeat(2)

        def chance(*shape: int) -> Tensor:
            return torch.rand(shape, generator=generator)

        # The zoom peaks at 1, the size at which the class will mostly be met.
        zoom = settings.zoom[int(chance() < 0.5)] ** float((chance() - chance()).abs())
        size = side * math.sqrt(whole.prod() / self.scale) / zoom * 1.15 ** (chance(2) - chance(2))
        if chance() < settings.anywhere:
            centre = chance(2) * whole
        else:
            slack = (size - ops.sizes(boxes[number])).abs().maximum(size / 4)
            centre = ops.centres(boxes[number]) + (chance(2) - 0.5) * slack
        size = size.round().clamp(min=1)
        corner = (centre - size / 2).clamp((whole - size).clamp(max=0), (whole - size).clamp(min=0)).round()

        crop = Image.new("RGB", (int(size[0]), int(size[1])), "grey")
        crop.paste(picture, (-int(corner[0]), -int(corner[1])))
        crop = crop.resize((side * self.patch,) * 2, Image.Resampling.BICUBIC)

        places = (corner + size * ((torch.arange(side) + 0.5) / side)[:, None]) / whole * 2 - 1
        grid = torch.stack(torch.meshgrid(places[:, 0], places[:, 1], indexing="xy"), 2)
        background = F.grid_sample(
            self.background(index)[None, None], grid[None], padding_mode="border", align_corners=False
        )[0, 0]

        uncut = (boxes - corner.repeat(2)) * (side / size).repeat(2)
        boxes = ops.clip(uncut, side, side)
        seen = ops.area(boxes) / ops.area(uncut)
        kept = (seen > IN_VIEW) & ~torch.tensor(image.ignored)
        names = [name for name, keep in zip(image.names, kept.tolist(), strict=True) if keep]

        for enhancer in (ImageEnhance.Brightness, ImageEnhance.Contrast, ImageEnhance.Color):
            crop = enhancer(crop).enhance(1 + settings.colour * float(2 * chance() - 1))

        turning = bool(chance() < settings.turns)
        choice = [
            one
            for one in SYMMETRIES
            if (turning or not one[1]) and all(one in self.allowed[n] for n in names)
        ]
        symmetry = choice[int(chance() * len(choice))]
        boxes = ops.mirrored(boxes, side) if symmetry[0] else boxes
        for _ in range(symmetry[1]):
            boxes = ops.turned(boxes, side)
        pixels = transformed(torch.from_numpy(np.array(crop)).permute(2, 0, 1), symmetry).permute(1, 2, 0)
        return Window(
            pixels,
            boxes[kept],
            names,
            seen[kept],
            boxes[~kept & (seen > 0)],
            transformed(background, symmetry),
        )

    def _load(self, index: int) -> Image.Image:
        """With no more pixels than the closest zoom can use."""
        picture = load_image(self.images[index].source)
        factor = min(math.sqrt(self._pixels / (picture.width * picture.height)), 1)
        size = (max(round(factor * picture.width), 1), max(round(factor * picture.height), 1))
        return picture.resize(size, Image.Resampling.BICUBIC, reducing_gap=2)
