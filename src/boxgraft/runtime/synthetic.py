"""Seeded pictures that stand in for real ones, wherever a network is calibrated or checked.

They are "dead leaves": shapes of every size that hide one another, which gives a photograph's edges, flat
areas and spectrum. Some are shaded and textured, and some are line drawings or grey.
"""

import numpy as np
from PIL import Image, ImageDraw, ImageFilter

STYLES = ("photo", "drawing", "sparse", "grey")


def synthetic(seed: int, size: tuple[int, int]) -> Image.Image:
    """An RGB picture of this width and height. Seeds in a row go through the styles."""
    chance, style = np.random.default_rng(seed), STYLES[seed % len(STYLES)]
    picture = Image.new("RGB", size, "white" if style == "drawing" else _colour(chance))
    pen = ImageDraw.Draw(picture)
    count = {"drawing": 12, "sparse": 6}.get(style, 150)
    for reach in sorted(max(size) / 3 * chance.random(count) ** (1 if style == "sparse" else 4) + 3)[::-1]:
        centre = chance.random(2) * size
        corners = [tuple(one) for one in centre + reach * chance.uniform(-1, 1, (4, 2))]
        half = reach * chance.uniform(0.2, 1, 2)
        paint = {"outline": "black"} if style == "drawing" else {"fill": _colour(chance)}
        shape = chance.integers(4)
        if shape == 0:
            pen.polygon(corners, **paint)
        elif shape == 1:
            pen.text(corners[0], f"R{chance.integers(999)}", *paint.values(), font_size=8 + reach / 2)
        else:
            (pen.ellipse if shape == 2 else pen.rectangle)([*centre - half, *centre + half], **paint)
    if style == "drawing":
        return picture
    pixels = np.asarray(picture.filter(ImageFilter.GaussianBlur(chance.random())), np.float32)
    pixels += _clouds(chance, size) * (3 if style == "sparse" else 14)
    picture = Image.fromarray(pixels.clip(0, 255).astype(np.uint8))
    return picture.convert("L").convert("RGB") if style == "grey" else picture


def _colour(chance: np.random.Generator) -> tuple[int, ...]:
    return tuple(int(one) for one in (chance.uniform(0, 255) + chance.normal(0, 45, 3)).clip(0, 255))


def _clouds(chance: np.random.Generator, size: tuple[int, int]) -> np.ndarray:
    """(H, W, 1): noise that is as strong in every octave."""
    octaves = (chance.standard_normal((cells, cells), np.float32) for cells in (3, 9, 27, 81, 243))
    resized = (Image.fromarray(one).resize(size, Image.Resampling.BICUBIC) for one in octaves)
    return np.sum([np.asarray(one) for one in resized], 0)[..., None]
