"""Detection with a base and all its branches."""

from collections.abc import Callable

import torch
from torch import Tensor

from boxgraft.assembly.classifier import Classifier
from boxgraft.assembly.parts import Model
from boxgraft.boxes import Detections
from boxgraft.boxes.merging import merge
from boxgraft.runtime.views import View

FAINTEST = 0.03
"""Lower scores are never reported."""


def score(probabilities: Tensor, quality: Tensor) -> Tensor:
    """(N, names). Quality is about an IoU squared, so a sure box scores about its IoU."""
    return (probabilities * quality[:, None]).sqrt()


class Pipeline:
    """A model, with what can be worked out before any image comes."""

    def __init__(self, model: Model) -> None:
        self.model = model
        scales = sorted({branch.patches for branch in model.branches})
        self.classifiers = {patches: Classifier(model, patches) for patches in scales}
        self.reported = torch.zeros(len(model.branches), len(model.names), dtype=torch.bool)
        self.reported[0, : len(model.base.classes)] = True
        for graft in model.grafts:
            self.reported[list(graft.branches), model.names.index(graft.name)] = True

    def detect(self, view_at: Callable[[int], View]) -> Detections:
        """`view_at` gives the image at a scale. Hidden classes take part, and are the caller's to leave out."""
        found = []
        for patches in self.classifiers:
            view = view_at(patches)
            numbers = [n for n, branch in enumerate(self.model.branches) if branch.patches == patches]
            found += [self._branch(number, view) for number in numbers]
        boxes, scores, labels = map(torch.cat, zip(*found, strict=True))
        index, scores = merge(boxes, scores, labels)
        index, scores = index[scores >= FAINTEST], scores[scores >= FAINTEST]
        names = [self.model.names[label] for label in labels[index].tolist()]
        return Detections(boxes[index].numpy(), scores.numpy(), names)

    def _branch(self, number: int, view: View) -> tuple[Tensor, Tensor, Tensor]:
        branch = self.model.branches[number]
        proposals = view.propose(branch.proposer)
        boxes = proposals.boxes
        probabilities = self.classifiers[branch.patches].probabilities(
            view.features(boxes), lambda index: view.details(boxes[index])
        )
        scores = score(probabilities, proposals.quality)
        index, labels = ((scores >= FAINTEST) & self.reported[number]).nonzero().T
        return boxes[index], scores[index, labels], labels
