"""Boxes and their names, drawn on a picture."""

import colorsys
import math
import zlib
from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike
from PIL import Image, ImageDraw, ImageFont

from boxgraft.data import ImageSource, load_image, name_key

Rectangle = tuple[float, float, float, float]


def colour_of(name: str) -> tuple[int, int, int]:
    """A bright colour that depends on the name alone, so a class looks the same in every picture."""
    bits = zlib.crc32(name_key(name).encode(errors="replace"))
    red, green, blue = colorsys.hsv_to_rgb(bits % 360 / 360, 0.75, 1)
    return round(255 * red), round(255 * green), round(255 * blue)


def draw(
    image: ImageSource, xyxy: ArrayLike, names: Sequence[str], scores: ArrayLike | None = None
) -> Image.Image:
    """A copy of the upright picture with each box outlined and named."""
    picture = load_image(image).copy()
    scale = math.sqrt(picture.width * picture.height)
    font = ImageFont.load_default(max(11, round(scale / 45)))
    pen = ImageDraw.Draw(picture)
    boxes = np.asarray(xyxy, float).reshape(-1, 4).tolist()
    texts = (
        names if scores is None else [f"{n} {s:.2f}" for n, s in zip(names, np.ravel(scores), strict=True)]
    )
    for box, name, text in zip(boxes, names, texts, strict=True):
        pen.rectangle(box, outline=colour_of(name), width=max(2, round(scale / 300)))
        pen.rectangle(pen.textbbox(box[:2], text, font), fill=colour_of(name))
        pen.text(box[:2], text, "black", font)
    return picture
