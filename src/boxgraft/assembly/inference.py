"""Detection with a base and all its branches."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterator

import torch
from torch import Tensor

from boxgraft.assembly.classifier import Classifier
from boxgraft.assembly.parts import LADDER, Model
from boxgraft.boxes import Detections
from boxgraft.boxes.merging import merge
from boxgraft.runtime.views import View

FAINTEST = 0.02
"""Lower scores are never reported."""
MUCH_LARGER = 3.5
"""An image with this many times the pixels of a class's examples may be a wider scene, not a sharper one."""


def score(probabilities: Tensor, quality: Tensor) -> Tensor:
    """(N, names). Quality is about an IoU squared, so a sure box scores about its IoU."""
    return (probabilities * quality[:, None]).sqrt()


class Pipeline:
    """A model, with what can be worked out before any image comes."""

    def __init__(self, model: Model) -> None:
        self.model = model
        scales = {branch.patches for branch in model.branches}
        self.classifiers = {patches: Classifier(model, patches) for patches in scales}

    def detect(self, view_at: Callable[[int], View], pixels: int, threshold: float) -> Detections:
        """`view_at` gives an image of so many pixels at a scale. The caller leaves out hidden classes."""
        found, threshold = [], max(threshold, FAINTEST)
        for patches, wanted in sorted(self._passes(pixels).items()):
            view = view_at(patches)
            found += [self._run(branch, view, labels, threshold) for branch, labels in wanted.items()]
        boxes, scores, labels = map(torch.cat, zip(*found, strict=True))
        index, scores = merge(boxes, scores, labels)
        index, scores = index[scores >= threshold], scores[scores >= threshold]
        names = [self.model.names[label] for label in labels[index].tolist()]
        return Detections(boxes[index].numpy(), scores.numpy(), names)

    def _passes(self, pixels: int) -> dict[int, dict[int, set[int]]]:
        """For each scale to run, the branches to run on it, and the labels that each reports."""
        model = self.model
        passes: dict[int, dict[int, set[int]]] = defaultdict(lambda: defaultdict(set))
        passes[model.branches[0].patches][0].update(range(len(model.base.classes)))
        for graft in model.grafts:
            for branch in graft.branches:
                for patches in _scales(model.branches[branch].patches, graft.frame, pixels):
                    passes[patches][branch].add(model.label_of[graft.name])
        return passes

    def _run(
        self, number: int, view: View, wanted: set[int], threshold: float
    ) -> tuple[Tensor, Tensor, Tensor]:
        branch, labels = self.model.branches[number], torch.tensor(sorted(wanted))
        proposals = view.propose(branch.proposer)
        boxes = proposals.boxes
        probabilities = self.classifiers[branch.patches].probabilities(
            view.features(boxes), lambda index: view.details(boxes[index])
        )
        scores = score(probabilities[:, labels], proposals.quality)
        index, column = (scores >= threshold).nonzero().T  # a weaker box never changes a stronger one
        return boxes[index], scores[index, column], labels[column]


def _scales(patches: int, frame: int, pixels: int) -> Iterator[int]:
    """The branch's own scale and, on a much larger image, the one that keeps the examples' pixel size."""
    yield patches
    if frame and pixels >= MUCH_LARGER * frame:
        yield min(LADDER, key=lambda rung: abs(math.log(rung * frame / (patches * pixels))))
