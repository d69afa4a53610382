"""Choosing how many patches an image gets, from the sizes of the example boxes."""

from collections import defaultdict
from collections.abc import Iterable

import numpy as np

from boxgraft.data import LabelledImage
from boxgraft.inference.scales import SCALES, scales_from

WORTHWHILE = 0.075
"""The recall that each doubling of the patches must add, since it doubles the time to detect.

This is for the default preset. A faster one asks for more, and a slower one for less.
"""

FINEST = 7
"""Pixels to a patch. Past this, enlarging an image shows nothing new."""


def choose_scale(images: Iterable[LabelledImage], lowest: int = SCALES[0]) -> int:
    """The rung on which the classes can best be found, for the time that it takes."""
    rungs, shares, pixels = scales_from(lowest), defaultdict(list), []
    for image in images:
        examples = image.without_ignored()
        for name, size in zip(examples.names, examples.xyxy[:, 2:] - examples.xyxy[:, :2], strict=True):
            pixels.append(image.width * image.height)
            shares[name].append(float(size.prod()) / pixels[-1])
    trust = len(pixels) / (len(pixels) + 2)  # one or two boxes may be small by chance
    price = WORTHWHILE * (SCALES[0] / lowest) ** (1 / 3)

    def merit(step: int) -> float:
        recall = np.mean([_recall(np.sqrt(rungs[step] * np.array(each))).mean() for each in shares.values()])
        return float(trust * recall - price * np.log2(rungs[step] / lowest))

    useful = [step for step, rung in enumerate(rungs) if step == 0 or rung * FINEST**2 <= np.median(pixels)]
    return rungs[max(useful, key=merit)]


def _recall(sides: np.ndarray) -> np.ndarray:
    """How often a proposer finds an object so many patches across: a curve through measured points."""
    return 1 / (1 + (2 / sides) ** 3) / (1 + (sides / 45) ** 6)
