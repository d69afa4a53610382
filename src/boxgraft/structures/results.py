"""What one part of a model makes of an image, as tensors. A label is a place in that part's list of names."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import torch
from torch import Tensor
from torch.nn import functional as F

from boxgraft.structures import ops

Found = tuple[Tensor, Tensor, Tensor]
"""Boxes (N, 4), scores (N,) and labels (N,)."""


@dataclass(frozen=True)
class Result:
    boxes: Tensor
    scores: Tensor
    labels: Tensor
    proposals: Tensor
    """(P, 4): every box that was classified, before any was dropped or merged."""
    probabilities: Tensor
    """(P, names)"""

    @property
    def found(self) -> Found:
        return self.boxes, self.scores, self.labels

    @classmethod
    def over(
        cls, threshold: float | Tensor, proposals: Tensor, probabilities: Tensor, scores: Tensor
    ) -> Self:
        """A box for each proposal and class whose score, of (P, names), reaches the threshold."""
        index, labels = (scores >= threshold).nonzero().unbind(1)
        return cls(proposals[index], scores[index, labels], labels, proposals, probabilities)

    @classmethod
    def empty(cls, names: int) -> Self:
        return cls.over(0, torch.zeros(0, 4), torch.zeros(0, names), torch.zeros(0, names))

    @classmethod
    def join(cls, parts: Sequence[Self]) -> Self:
        return cls(*map(torch.cat, zip(*(vars(part).values() for part in parts), strict=True)))

    def picked(self, index: Tensor, scores: Tensor) -> Self:
        """These of the boxes, with new scores."""
        return replace(self, boxes=self.boxes[index], scores=scores, labels=self.labels[index])

    def best_first(self, threshold: float | Tensor) -> Self:
        scores, order = self.scores.sort(descending=True, stable=True)
        [keep] = (scores >= threshold).nonzero().unbind(1)
        return self.picked(order[keep], scores[keep])

    def relabelled(self, names: Sequence[str], label_of: dict[str, int]) -> Self:
        """The same, under the labels of a longer list of names."""
        labels = torch.tensor([label_of[name] for name in names])
        columns = torch.full((len(label_of),), len(names)).scatter(0, labels, torch.arange(len(names)))
        probabilities = F.pad(self.probabilities, (0, 1))[:, columns]
        return replace(self, labels=labels[self.labels], probabilities=probabilities)

    def probabilities_at(self, boxes: Tensor) -> Tensor:
        """Those of the proposal nearest to each box, or zeros if none has an IoU over 0.5 with it."""
        overlaps = F.pad(ops.iou(boxes[:, None], self.proposals), (1, 0), value=0.5)
        return F.pad(self.probabilities, (0, 0, 1, 0))[overlaps.argmax(1)]
