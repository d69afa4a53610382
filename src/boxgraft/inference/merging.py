"""From scored boxes, of any number of proposers, to one box and one label for each object."""

import torch
from torch import Tensor
from torchvision.ops import batched_nms

from boxgraft.structures import ops
from boxgraft.structures.results import Result

DUPLICATE = 0.55
"""Boxes of one class that overlap by more than this IoU are one object."""
PART, PART_SHARE = 0.6, 0.5
"""A box with this much of it inside a better box of its class is likely a part, and keeps this share."""
RIVAL = 0.7
"""Boxes of two classes that overlap by more than this IoU claim the same object."""
RUNNER_UP = 0.3
MOST = 3000
"""Boxes in one image."""


def merge(boxes: Tensor, scores: Tensor, labels: Tensor) -> tuple[Tensor, Tensor]:
    """The indices of the boxes to keep, best first, and their new scores.

    Of two rivals the weaker is pressed below `RUNNER_UP`. So it is not shown at a usual threshold, yet
    still counts in a ranking.
    """
    index = batched_nms(boxes, scores, labels, DUPLICATE)[:MOST]
    boxes, scores, labels = boxes[index], scores[index], labels[index]
    places = torch.arange(index.shape[0])
    better = places[:, None] > places
    same = labels[:, None] == labels
    part = (better & same & (ops.share_inside(boxes[:, None], boxes) > PART)).any(1)
    scores = torch.where(part, PART_SHARE * scores, scores)

    scores, order = scores.sort(descending=True, stable=True)
    index, boxes = index[order], boxes[order]
    beaten = (better & (ops.iou(boxes[:, None], boxes) > RIVAL)).any(1)  # by another class, after the NMS
    scores = pressed(scores, beaten)
    scores, order = scores.sort(descending=True, stable=True)
    return index[order], scores


def merged(result: Result) -> Result:
    return result.picked(*merge(*result.found))


def pressed(scores: Tensor, losers: Tensor) -> Tensor:
    """A loser is not shown at a usual threshold, yet still counts in a ranking."""
    return torch.where(losers, RUNNER_UP * (scores / RUNNER_UP).tanh(), scores)
