"""Large JPEG files, decoded no further than needed. That is most of the time for a phone's photo."""

from os import PathLike
from typing import Any

from PIL import Image

from boxgraft.data.images import ImageSource, image_size, load_image

ENOUGH = 700
"""Pixels on the short side, which serve the lowest three scales."""


class Photo(Image.Image):
    """The upright RGB picture at its full size, whose pixels are decoded only if they are asked for."""

    def __init__(self, path: str | PathLike[str], size: tuple[int, int], small: Image.Image) -> None:
        super().__init__()
        self._size, self._mode = size, "RGB"
        self.path: str | PathLike[str] | None = path
        self.small = small

    def load(self) -> Any:
        if self.path is not None:
            self.im, self.path = load_image(self.path).im, None
        return super().load()


def skim(source: ImageSource) -> Image.Image:
    """As `load_image`, which also finds the same faults, but a large JPEG file becomes a `Photo`."""
    if isinstance(source, Photo):
        return source
    small = load_image(source, at_least=(ENOUGH, ENOUGH))
    if isinstance(source, str | PathLike) and (size := image_size(source)) != small.size:
        return Photo(source, size, small)
    return small


def shrunk(picture: Image.Image, size: tuple[int, int]) -> Image.Image:
    """The picture at this size, from a `Photo`'s small copy if that has enough pixels."""
    if isinstance(picture, Photo) and picture.small.width >= size[0] and picture.small.height >= size[1]:
        picture = picture.small
    return picture.resize(size, Image.Resampling.BICUBIC, reducing_gap=2)
