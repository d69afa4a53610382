"""From an image to its map of tokens, at a chosen number of patches."""

import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from itertools import product
from os import PathLike
from pathlib import Path

import numpy as np
import torch
import xxhash
from PIL import Image
from torch import Tensor

from boxgraft.boxes.lengths import lengths, whole
from boxgraft.data import ImageSource, LabelledImage, image_size, load_image
from boxgraft.runtime import cache, engines
from boxgraft.runtime.tiles import tiled
from boxgraft.runtime.weights import BackboneId

ONE_PASS = 1700
"""Attention is quadratic, so a map of more patches than this is computed in tiles."""
TILE, OVERLAP = 40, 6
MIN_SIDE = 4


def grid(size: tuple[int, int], patches: int) -> tuple[int, int]:
    """The columns and rows that cover an image of this width and height with about so many patches."""
    width, height = lengths(*size).double().unbind()
    rows = (patches * height / width).sqrt().round().clamp(MIN_SIDE, patches // MIN_SIDE)
    return whole((torch.tensor(patches) / rows).round().clamp(min=MIN_SIDE)), whole(rows)


def tokens_of(run: Callable[[Tensor], Tensor], pixels: Tensor, patch: int, patches: int) -> Tensor:
    """The map of an image that was sized for so many patches. `run` takes a batch."""
    return run(pixels[None])[0] if patches <= ONE_PASS else tiled(run, pixels, patch)


@dataclass(frozen=True)
class Extractor:
    """Tokens come as (rows, columns, channels) in float16, so they are the same from the cache or not."""

    backbone: BackboneId

    def compute(self, source: ImageSource, patches: int) -> Tensor:
        """Run the backbone."""
        image = load_image(source)
        columns, rows = grid(image.size, patches)
        size = (columns * self.backbone.patch, rows * self.backbone.patch)
        image = image.resize(size, Image.Resampling.BICUBIC, reducing_gap=2)
        pixels = torch.from_numpy(np.array(image))
        run = engines.engine(self.backbone, engines.precision())
        return (run(pixels) if rows * columns <= ONE_PASS else self._tiled(run, pixels)).half()

    def cached(self, source: ImageSource, patches: int) -> Tensor:
        """Run the backbone unless the cache has its result."""
        name = cache.key(
            "tokens", engines.RECIPE, self.backbone.fingerprint, engines.precision(), digest(source), patches
        )
        if (stored := cache.read(name)) is None:
            tokens = self.compute(source, patches)
            cache.write(name, tokens.numpy().tobytes())
            return tokens
        columns, rows = grid(image_size(source), patches)
        return torch.frombuffer(bytearray(stored), dtype=torch.float16).view(rows, columns, -1)

    def _tiled(self, run: engines.Engine, pixels: Tensor) -> Tensor:
        """Cross-fade overlapping tiles into one map, so that the heads see objects across seams whole."""
        patch = self.backbone.patch
        rows, columns = pixels.shape[0] // patch, pixels.shape[1] // patch
        tokens, weight = torch.zeros(rows, columns, 3 * self.backbone.width), torch.zeros(rows, columns, 1)
        for (top, bottom), (left, right) in product(_spans(rows), _spans(columns)):
            tile = run(pixels[top * patch : bottom * patch, left * patch : right * patch].contiguous())
            fade = torch.outer(_fade(bottom - top), _fade(right - left))[..., None]
            tokens[top:bottom, left:right] += tile * fade
            weight[top:bottom, left:right] += fade
        return tokens.div_(weight)


def digest(source: ImageSource) -> str:
    """A hash of an image's content."""
    if isinstance(source, str | PathLike):
        return xxhash.xxh3_128_hexdigest(Path(source).read_bytes())
    image = load_image(source)
    return f"{image.size} {xxhash.xxh3_128_hexdigest(image.tobytes())}"


def labels_digest(images: Iterable[LabelledImage]) -> str:
    """A hash of images and their boxes."""
    return cache.key(
        *(cache.key(digest(one.source), one.xyxy.tolist(), one.names, one.ignored.tolist()) for one in images)
    )


def _spans(side: int) -> list[tuple[int, int]]:
    count = max(math.ceil((side - OVERLAP) / (TILE - OVERLAP)), 1)
    cuts = [i * (side - OVERLAP) // count for i in range(count + 1)]
    return [(cuts[i], cuts[i + 1] + OVERLAP) for i in range(count)]


def _fade(side: int) -> Tensor:
    steps = torch.arange(side) + 0.5
    return torch.minimum(steps, side - steps).clamp(max=OVERLAP).square()
