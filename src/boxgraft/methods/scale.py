"""Choosing how many patches an image gets, from the sizes of the example boxes."""

from collections import defaultdict
from collections.abc import Iterable

import numpy as np

from boxgraft.data import LabelledImage

LADDER = (768, 1536, 3072, 6144, 12288, 24576)
"""A short fixed ladder, so that branches often share a pass of the backbone."""

WANTED = 2.5
"""Patches across a typical object of the smaller classes. Below this, recall falls quickly."""

FINEST = 7
"""Pixels to a patch. Past this, enlarging an image shows nothing new."""


def choose_scale(images: Iterable[LabelledImage]) -> int:
    """The lowest rung on which the smaller classes are large enough to find."""
    shares, pixels = defaultdict(list), []
    for image in images:
        pixels.append(image.width * image.height)
        examples = image.select(~image.ignored)
        for name, size in zip(examples.names, examples.xyxy[:, 2:] - examples.xyxy[:, :2], strict=True):
            shares[name].append(float(size.prod()) / pixels[-1])
    small = np.quantile([np.median(each) for each in shares.values()], 0.2, method="lower")
    useful = [rung for rung in LADDER if rung == LADDER[0] or rung * FINEST**2 <= np.median(pixels)]
    return next((rung for rung in useful if rung * small >= WANTED**2), useful[-1])
