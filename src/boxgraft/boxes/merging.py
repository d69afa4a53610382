"""From scored boxes, of any number of branches, to one box and one label for each object."""

import torch
from torch import Tensor
from torchvision.ops import batched_nms

from boxgraft.boxes import ops

DUPLICATE = 0.45
"""Boxes of one class that overlap by more than this IoU are one object."""
PART, PART_SHARE = 0.75, 0.6
"""A box with this much of it inside a better box of its class is likely a part, and keeps this share."""
RIVAL = 0.7
"""Boxes of two classes that overlap by more than this IoU claim the same object."""
MOST = 3000


def merge(boxes: Tensor, scores: Tensor, labels: Tensor) -> tuple[Tensor, Tensor]:
    """The indices of the boxes to keep, best first, and their new scores.

    Of two rivals the weaker is scaled by the doubt in the stronger, which leaves it at 0.25 or less. So it
    is never shown at a usual threshold, yet still counts in a ranking.
    """
    index = batched_nms(boxes, scores, labels, DUPLICATE)[:MOST]
    if len(index) == 0:
        return index, scores
    boxes, scores, labels = boxes[index], scores[index], labels[index]
    better = torch.ones(len(index), len(index), dtype=torch.bool).tril(-1)
    same = labels[:, None] == labels
    part = (better & same & (ops.share_inside(boxes[:, None], boxes) > PART)).any(1)
    scores = torch.where(part, PART_SHARE * scores, scores)

    scores, order = scores.sort(descending=True, stable=True)
    index, boxes = index[order], boxes[order]
    rival = better & (ops.iou(boxes[:, None], boxes) > RIVAL)  # never of one class, after the NMS
    scores, order = (scores * (1 - (rival * scores).amax(1))).sort(descending=True, stable=True)
    return index[order], scores
