"""How many boxes each class has, and how large they are."""

from collections import defaultdict
from dataclasses import dataclass

import numpy as np

from boxgraft.data.dataset import Dataset


@dataclass(frozen=True)
class ClassCensus:
    name: str
    images: int
    boxes: int
    ignored: int
    """How many of the boxes are difficult or crowd."""
    smallest: float
    """Like `median` and `largest`, the side in pixels of a square with the box's area."""
    median: float
    largest: float
    share: float
    """The median of that side over the image's own, from 0 to 1."""


def census(dataset: Dataset) -> list[ClassCensus]:
    """A row for each class, in the order of `dataset.classes`."""
    boxes = defaultdict(list)
    for number, image in enumerate(dataset):
        sides = np.sqrt((image.xyxy[:, 2:] - image.xyxy[:, :2]).prod(axis=1)).tolist()
        for name, side, ignored in zip(image.names, sides, image.ignored.tolist(), strict=True):
            boxes[name].append((number, ignored, side, side / (image.width * image.height) ** 0.5))

    def row(name: str) -> ClassCensus:
        numbers, ignored, sides, shares = zip(*boxes[name], strict=True)
        sizes = min(sides), float(np.median(sides)), max(sides), float(np.median(shares))
        return ClassCensus(name, len(set(numbers)), len(sides), sum(ignored), *sizes)

    return [row(name) for name in dataset.classes]
