"""Boxes and their names, drawn on a picture."""

import colorsys
import math
import zlib
from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike, NDArray
from PIL import Image, ImageDraw

from boxgraft.data import ImageSource, load_image, name_key
from boxgraft.drawing import fonts

Colour = tuple[int, int, int]

_TONES = ((0.85, 1.0), (0.5, 1.0), (0.9, 0.75))
"""Saturation and value: vivid, pale and deep, to part names whose hues fall close."""
_SEED = 1501
"""One that parts the everyday classes that are often seen together, such as person and horse."""
_LONGEST = 40


def colour_of(name: str) -> Colour:
    """A colour that depends on the name alone, so that a class looks the same in every picture."""
    tone, hue = divmod(zlib.crc32(name_key(name).encode(errors="replace"), _SEED), 360)
    # The eye tells few greens apart, so they get less of the wheel.
    angle = float(np.interp(hue, (0, 110, 150, 360), (0, 65, 165, 360)))
    red, green, blue = colorsys.hsv_to_rgb(angle / 360, *_TONES[tone % len(_TONES)])
    return round(255 * red), round(255 * green), round(255 * blue)


def draw(
    image: ImageSource,
    xyxy: ArrayLike,
    names: Sequence[str],
    scores: ArrayLike | None = None,
    ids: ArrayLike | None = None,
) -> Image.Image:
    """A copy of the upright picture with each box outlined and named. Earlier boxes lie on top.

    After a name comes the id of its track, or else its score.
    """
    picture = load_image(image).copy()
    boxes = np.asarray(xyxy, float).reshape(-1, 4).clip(0, picture.size * 2).round().astype(int)
    if not len(boxes):
        return picture
    figures = [""] * len(boxes) if scores is None else [f" {score:.2f}" for score in np.ravel(scores)]
    if ids is not None:
        figures = [f" #{id}" for id in np.ravel(ids)]

    # Text grows with the picture, to be legible on a screen, but less where the objects are small.
    scale = math.sqrt(picture.width * picture.height)
    typical = float(np.median(np.sqrt(np.abs((boxes[:, 2:] - boxes[:, :2]).prod(axis=1)))))
    size = max(11, round(min(max(typical / 5, scale / 60), scale / 32)))
    stroke = max(1 + (scale > 150), round(size / 7))

    pen = ImageDraw.Draw(picture, "RGBA")
    for box, name in list(zip(boxes.tolist(), names, strict=True))[::-1]:
        x0, y0, x1, y1 = box[0], box[1], max(box[0], box[2] - 1), max(box[1], box[3] - 1)
        # A faint dark rim keeps the line visible on a ground of its own colour.
        rim = max(1, stroke // 3)
        pen.rectangle((x0 - rim, y0 - rim, x1 + rim, y1 + rim), outline=(0, 0, 0, 70), width=rim)
        pen.rectangle((x0, y0, x1, y1), outline=colour_of(name), width=stroke)

    tags = [_tag(name, figure, size) for name, figure in zip(names, figures, strict=True)]
    taken = np.zeros((len(boxes), 4), int)
    for number, (box, tag) in enumerate(zip(boxes, tags, strict=True)):
        taken[number] = _place(box, tag.size, picture.size, taken[:number])
    for tag, (x, y, _, _) in zip(tags[::-1], taken[::-1].tolist(), strict=True):
        picture.paste(tag, (x, y))
    return picture


def _tag(name: str, figure: str, size: int) -> Image.Image:
    shown = name if len(name) <= _LONGEST else name[: _LONGEST - 3] + "..."
    # The figure is a run of its own, so that it stays to the right of a right-to-left name.
    runs = fonts.runs(shown, size) + fonts.runs(figure, size)
    margin = size * 0.3
    width = sum(font.getlength(text) for text, font in runs) + 2 * margin
    red, green, blue = colour = colour_of(name)
    ink = "black" if 0.3 * red + 0.59 * green + 0.11 * blue > 135 else "white"
    tag = Image.new("RGB", (math.ceil(width), round(size * 1.35)), colour)
    pen, x = ImageDraw.Draw(tag), margin
    for text, font in runs:
        pen.text((round(x), size), text, ink, font, anchor="ls")
        x += font.getlength(text)
    return tag


def _place(
    box: NDArray[np.int_], size: tuple[int, int], canvas: tuple[int, int], taken: NDArray[np.int_]
) -> NDArray[np.int_]:
    """The spot along a box's top or bottom edge where a tag covers the least of the earlier tags."""
    (x0, y0, x1, y1), (width, height) = box, size
    corners = np.array([(x, y) for x in (x0, x1 - width) for y in (y0 - height, y0, y1, y1 - height)])
    corners = np.minimum(corners, np.subtract(canvas, size)).clip(min=0)
    spots = np.hstack([corners, corners + size])
    sides = np.minimum(spots[:, None, 2:], taken[:, 2:]) - np.maximum(spots[:, None, :2], taken[:, :2])
    return spots[sides.clip(min=0).prod(axis=2).sum(axis=1).argmin()]
