"""Choosing how many patches an image gets, from the sizes of the example boxes."""

from collections import defaultdict
from collections.abc import Iterable, Sequence

import numpy as np

from boxgraft.data import LabelledImage
from boxgraft.inference.scales import SCALES, scales_from

WORTHWHILE = 0.075
"""The recall that each doubling of the patches must add, since it doubles the time to detect.

This is for the default preset. A faster one asks for more, and a slower one for less.
"""

FINEST = 7
"""Pixels to a patch. Past this, enlarging an image shows nothing new."""

SELDOM = 0.3
"""A scale with less recall than this is taken only if no other has more."""


def choose_scale(images: Sequence[LabelledImage], lowest: int = SCALES[0], enlargement: float = 1) -> int:
    """The scale on which the classes can best be found, for the time that it takes.

    `enlargement` is how many times as wide an object may be taken to be, by a backbone that is adapted to it.
    """
    scales, shares = (
        scales_from(lowest),
        {name: enlargement**2 * each for name, each in _shares(images).items()},
    )
    pixels = [image.width * image.height for image in images for _ in image.without_ignored().names]
    trust = len(pixels) / (len(pixels) + 2)  # one or two boxes may be small by chance
    price = WORTHWHILE * (SCALES[0] / lowest) ** (1 / 3)

    def recall(patches: int) -> float:
        return float(np.mean([_recall(np.sqrt(patches * each)).mean() for each in shares.values()]))

    useful = [lowest, *(patches for patches in scales[1:] if patches * FINEST**2 <= np.median(pixels))]
    least = min(SELDOM, max(map(recall, useful)))
    useful = [patches for patches in useful if recall(patches) >= least]
    return max(useful, key=lambda patches: trust * recall(patches) - price * np.log2(patches / lowest))


def too_small(images: Iterable[LabelledImage], patches: int) -> list[str]:
    """The classes whose usual box is under a patch across on this scale."""
    return [name for name, each in _shares(images).items() if patches * np.median(each) < 1]


def _shares(images: Iterable[LabelledImage]) -> dict[str, np.ndarray]:
    """Of its image's area, for each example of each class."""
    shares = defaultdict(list)
    for image in (one.without_ignored() for one in images):
        for name, size in zip(image.names, image.xyxy[:, 2:] - image.xyxy[:, :2], strict=True):
            shares[name].append(float(size.prod()) / (image.width * image.height))
    return {name: np.array(each) for name, each in shares.items()}


def _recall(sides: np.ndarray) -> np.ndarray:
    """How often a proposer finds an object so many patches across: a curve through measured points."""
    return 1 / (1 + (2 / sides) ** 3) / (1 + (sides / 45) ** 6)
