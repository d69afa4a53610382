"""Settling an object that both a host and a graft claim. Their scores are not on one scale."""

import torch
from torch import Tensor

from boxgraft.defaults import THRESHOLD
from boxgraft.inference.merging import DUPLICATE, RIVAL, Found, pressed
from boxgraft.structures import ops


def settle(host: Found, grafts: Found, convinced: Tensor, alike: Tensor) -> tuple[Tensor, Tensor]:
    """The new scores of each side. Neither side is merged within itself, so a host alone is untouched.

    `convinced` (H, G) says whether a graft's box is sure enough to overrule a host's. `alike` (H, G) says
    whether the host's box passes for the graft's class too. Two detectors box one thing less alike than one
    does, but a coat also overlaps its wearer, so a loose pair are rivals only then.
    """
    (host_boxes, host_scores, host_labels), (boxes, scores, labels) = host, grafts
    overlaps, same = ops.iou(host_boxes[:, None], boxes), host_labels[:, None] == labels
    together = overlaps > torch.where(alike, DUPLICATE, RIVAL)
    rivals = together & ~same & (host_scores[:, None] >= THRESHOLD) & (scores >= THRESHOLD)
    beaten = (rivals & ~convinced).any(0)
    overruled = (rivals & ~beaten).any(1)
    host_scores, scores = pressed(host_scores, overruled), pressed(scores, beaten)

    twins, lower = (overlaps > DUPLICATE) & same, host_scores[:, None] < scores
    return host_scores.where(~(twins & lower).any(1), -1), scores.where(~(twins & ~lower).any(0), -1)
