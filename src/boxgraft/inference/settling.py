"""Settling an object that both the base and a taught class claim. Their scores are not on one scale."""

import torch
from torch import Tensor

from boxgraft.defaults import THRESHOLD
from boxgraft.inference.merging import DUPLICATE, RIVAL, pressed
from boxgraft.structures import ops
from boxgraft.structures.results import Found


def settle(base: Found, taught: Found, convinced: Tensor, alike: Tensor) -> tuple[Tensor, Tensor]:
    """The new scores of each side. Neither side is merged within itself, so a base alone is untouched.

    `convinced` (B, T) says whether a taught box is sure enough to overrule the base's. `alike` (B, T) says
    whether the base's box passes for the taught class too. Two detectors box one thing less alike than one
    does, but a coat also overlaps its wearer, so a loose pair are rivals only then.
    """
    (base_boxes, base_scores, base_labels), (boxes, scores, labels) = base, taught
    overlaps, same = ops.iou(base_boxes[:, None], boxes), base_labels[:, None] == labels
    together = overlaps > torch.where(alike, DUPLICATE, RIVAL)
    rivals = together & ~same & (base_scores[:, None] >= THRESHOLD) & (scores >= THRESHOLD)
    beaten = (rivals & ~convinced).any(0)
    overruled = (rivals & ~beaten).any(1)
    base_scores, scores = pressed(base_scores, overruled), pressed(scores, beaten)

    twins, lower = (overlaps > DUPLICATE) & same, base_scores[:, None] < scores
    return base_scores.where(~(twins & lower).any(1), -1), scores.where(~(twins & ~lower).any(0), -1)
