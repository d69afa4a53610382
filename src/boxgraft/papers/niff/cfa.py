"""The constraint-based fine-tuning approach (Guirguis et al., CVPR workshops 2022)."""

from collections.abc import Sequence

import torch
from torch import Tensor


def reconciled(novel: Sequence[Tensor], base: Sequence[Tensor], scale: float = 1) -> list[Tensor]:
    """One gradient from two, each given in parts.

    It is their mean, times `scale`. Where they conflict, each is first rid of its part along the other,
    so that a step harms neither task.
    """

    def dot(left: Sequence[Tensor], right: Sequence[Tensor]) -> float:
        return float(torch.stack([(a * b).sum() for a, b in zip(left, right, strict=True)]).sum())

    of_novel = of_base = 0.5
    if (conflict := dot(novel, base)) < 0:  # so neither has a length of zero
        of_novel, of_base = (1 - conflict / dot(novel, novel)) / 2, (1 - conflict / dot(base, base)) / 2
    return [scale * of_novel * a + scale * of_base * b for a, b in zip(novel, base, strict=True)]
