"""Prime-sample guided sampling (Expandable-RCNN, section 3.1.1): tight boxes count for more."""

from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Tensor

from boxgraft.structures import ops


@dataclass(frozen=True)
class PrimeSampler:
    """The defaults are the paper's."""

    edges: tuple[float, ...] = (0.5, 0.6, 0.7, 0.8)
    """The lowest IoU of each bin (equation 1)."""
    ratios: tuple[float, ...] = (0.1, 0.2, 0.3, 0.4)

    @staticmethod
    def of(kind: str, bins: int) -> PrimeSampler:
        """`prime`, or the paper's comparisons: `balanced` draws alike from each bin, and `random` has one."""
        bins = 1 if kind == "random" else bins
        ratios = [1 if kind == "balanced" else number + 1 for number in range(bins)]
        edges = (0.5 + 0.5 * number / (bins + 1) for number in range(bins))  # the last is twice as wide
        return PrimeSampler(tuple(edges), tuple(ratio / sum(ratios) for ratio in ratios))

    def chances(self, overlaps: Tensor) -> Tensor:
        """Each candidate's chance of being drawn, up to a factor: its bin's ratio over the bin's size."""
        bins = torch.bucketize(overlaps, torch.tensor(self.edges), right=True)
        return torch.tensor([0, *self.ratios])[bins] / bins.bincount()[bins]  # equation 2

    def among(self, candidates: Tensor, box: Tensor, count: int, generator: torch.Generator) -> Tensor:
        """So many of `candidates`, by their overlap with `box` (equation 3)."""
        chances = self.chances(ops.iou(candidates, box)) + 1e-12  # a speck of a box overlaps nothing
        return candidates[chances.multinomial(count, True, generator=generator)]

    def around(
        self, boxes: Tensor, counts: Sequence[int], size: tuple[int, int], generator: torch.Generator
    ) -> Tensor:
        """So many boxes near each of `boxes`, in an image of this size. Jitter fills every bin."""
        drawn = [boxes[:0]]
        for box, count in zip(boxes, counts, strict=True):
            candidates = ops.clip(ops.jitter(box.expand(200, 4), 0.4, generator), *size)
            drawn.append(self.among(candidates, box, count, generator))
        return torch.cat(drawn)
