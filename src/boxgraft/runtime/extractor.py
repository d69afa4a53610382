"""From an image to its map of tokens, at a chosen number of patches."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from os import PathLike
from pathlib import Path

import numpy as np
import torch
import xxhash
from torch import Tensor

from boxgraft.backbones.adapter import Adapter
from boxgraft.data import ImageSource, LabelledImage, image_size, load_image
from boxgraft.data.photos import shrunk, skim
from boxgraft.runtime import cache, engines
from boxgraft.runtime.tiles import OVERLAP, TILE, glimpse, tiled
from boxgraft.runtime.weights import BackboneId
from boxgraft.structures.lengths import lengths, whole

ONE_PASS = 1700
"""A map of more patches than this is computed in tiles."""
MIN_SIDE = 4


def grid(size: tuple[int, int], patches: int) -> tuple[int, int]:
    """The columns and rows that cover an image of this width and height with about so many patches."""
    width, height, count = lengths(*size, patches).double().unbind()
    rows = (count * height / width).sqrt().round().clamp(min=MIN_SIDE).minimum((count / MIN_SIDE).floor())
    return whole((count / rows).round().clamp(min=MIN_SIDE)), whole(rows)


def tokens_of(
    run: Callable[[Tensor], Tensor], pixels: Tensor, patch: int, patches: int, spots: Tensor | None = None
) -> Tensor:
    """The map of an image that was sized for so many patches, or of a glimpse of it. `run` takes a batch."""
    if spots is not None:
        return run(glimpse(pixels, patch, spots)[None])[0]
    if isinstance(patches, Tensor):  # in a trace, where it depends on the image
        return tiled(run, pixels, patch, whole(torch.where(patches <= ONE_PASS, ONE_PASS, TILE)))
    return run(pixels[None])[0] if patches <= ONE_PASS else tiled(run, pixels, patch)


@dataclass(frozen=True)
class Extractor:
    """Tokens come as (rows, columns, channels) in float16, so they are the same from the cache or not."""

    backbone: BackboneId
    adapter: Adapter | None = None

    def compute(self, source: ImageSource, patches: int, spots: Tensor | None = None) -> Tensor:
        """Run the backbone, on the whole image or on a glimpse of these `spots`."""
        image, patch = skim(source), self.backbone.patch
        columns, rows = grid(image.size, patches)
        pixels = torch.from_numpy(np.array(shrunk(image, (columns * patch, rows * patch))))
        run = engines.engine(self.backbone, engines.precision(), self.adapter)
        return tokens_of(run, pixels, patch, patches, spots)

    def cached(self, source: ImageSource, patches: int) -> Tensor:
        """Run the backbone unless the cache has its result."""
        weights = self.backbone.fingerprint, self.adapter and self.adapter.fingerprint
        scale = (TILE, OVERLAP, patches) if patches > ONE_PASS else patches
        name = cache.key("tokens", engines.RECIPE, weights, engines.precision(), digest(source), scale)
        stored = cache.kept(name, lambda: self.compute(source, patches).numpy().tobytes())
        columns, rows = grid(image_size(source), patches)
        return torch.frombuffer(bytearray(stored), dtype=torch.float16).view(rows, columns, -1)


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
