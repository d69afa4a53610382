"""Detection repeated on a lesson's images, with examples held out."""

from dataclasses import dataclass

import torch
from torch import Tensor

from boxgraft.data import LabelledImage
from boxgraft.inference.domain import calibrated
from boxgraft.inference.merging import merged
from boxgraft.inference.pipeline import FAINTEST
from boxgraft.structures import Detections
from boxgraft.structures.results import Result

ELSEWHERE = 0.3
"""A box whose IoU with every labelled one is lower lies on something unboxed."""


@dataclass(frozen=True)
class Trial:
    """The proposals in one image, under a head that was fitted without the boxes that count in it."""

    image: LabelledImage
    names: list[str]
    boxes: Tensor
    quality: Tensor
    probabilities: Tensor
    likeness: Tensor
    unseen: bool
    """Whether the proposer has not met them either. Only then are they like those of a new image."""

    def detections(self, pivot: float) -> Detections:
        scores = calibrated((self.probabilities * self.quality[:, None]).sqrt(), torch.tensor(pivot))
        boxes, scores, labels = merged(Result.over(FAINTEST, self.boxes, self.probabilities, scores)).found
        return Detections(boxes.numpy(), scores.numpy(), [self.names[label] for label in labels.tolist()])
