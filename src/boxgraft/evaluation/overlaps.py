"""How much each of N boxes overlaps each of M, in numpy, so that scoring needs no PyTorch."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

THRESHOLD = 0.5

Boxes = NDArray[np.floating[Any]]


def iou(boxes: Boxes, others: Boxes) -> Boxes:
    shared = _shared(boxes, others)
    return shared / (_area(boxes)[:, None] + _area(others) - shared)


def mostly_inside(boxes: Boxes, others: Boxes) -> NDArray[np.bool_]:
    return _shared(boxes, others) > THRESHOLD * _area(boxes)[:, None]


def _shared(boxes: Boxes, others: Boxes) -> Boxes:
    sides = np.minimum(boxes[:, None, 2:], others[:, 2:]) - np.maximum(boxes[:, None, :2], others[:, :2])
    return sides.clip(min=0).prod(axis=2)


def _area(xyxy: Boxes) -> Boxes:
    return (xyxy[:, 2:] - xyxy[:, :2]).prod(axis=1)
