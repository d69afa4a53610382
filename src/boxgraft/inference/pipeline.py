"""Detection with a base of the `dinov2` family and all its branches."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterator
from itertools import compress

import torch
from torch import Tensor

from boxgraft.heads.discriminants import cosines_from
from boxgraft.inference.classifier import Classifier
from boxgraft.inference.merging import Found, merge
from boxgraft.inference.model import Model
from boxgraft.inference.scales import SCALES
from boxgraft.runtime.views import Picture, View
from boxgraft.structures import Detections, ops

FAINTEST = 0.02
"""Lower scores are never reported."""
MUCH_LARGER = 3.5
"""An image with this many times the pixels of a class's examples may be a wider scene, not a sharper one."""
CLOSE_UP = 8
"""Patches across, on the base's scale. A finer branch seeks such objects there too, to see them whole."""
KIN = 0.75
"""Taught classes whose mean features have this cosine are shaped alike, as chess pieces are."""

Watch = Callable[[Tensor, Tensor], object]
"""Gets proposals (N, 4) and each one's probability of each name, before any is dropped or merged."""


class Pipeline:
    """A model, with what can be worked out before any image comes."""

    def __init__(self, model: Model, view_of: Callable[[Picture, int], View]) -> None:
        self.model, self.view_of = model, view_of
        scales = {branch.patches for branch in model.branches}
        self.classifiers = {patches: Classifier(model, patches) for patches in scales}
        self.reporters = _reporters(model)

    def detect(self, image: Picture, threshold: float, watch: Watch | None = None) -> Detections:
        """The caller leaves out hidden classes."""
        boxes, scores, labels = self.find(image, image.width * image.height, max(threshold, FAINTEST), watch)
        return Detections(boxes.numpy(), scores.numpy(), [self.model.names[one] for one in labels.tolist()])

    def find(
        self, image: Picture, pixels: int, threshold: float | Tensor, watch: Watch | None = None
    ) -> Found:
        """The best first. The image's count of `pixels` tells whether it may be a wide scene."""
        found = []
        for patches, wanted in sorted(self._passes(pixels).items()):
            view = self.view_of(image, patches)
            found += [self._run(*each, view, patches, threshold, watch) for each in wanted.items()]
        boxes, scores, labels = map(torch.cat, zip(*found, strict=True))
        index, scores = merge(boxes, scores, labels)
        [keep] = (scores >= threshold).nonzero().unbind(1)
        return boxes[index[keep]], scores[keep], labels[index[keep]]

    def _passes(self, pixels: int) -> dict[int, dict[int, set[int]]]:
        """For each scale to run, the branches to run on it, and the labels that each reports."""
        model, coarsest = self.model, self.model.branches[0].patches
        passes: dict[int, dict[int, set[int]]] = defaultdict(lambda: defaultdict(set))
        passes[coarsest][0].update(range(len(model.base.classes)))
        for graft, branches in zip(model.grafts, self.reporters, strict=True):
            for branch in branches:
                for patches in (coarsest, *_scales(model.branches[branch].patches, graft.frame, pixels)):
                    passes[patches][branch].add(model.label_of[graft.name])
        return passes

    def _run(
        self,
        number: int,
        wanted: set[int],
        view: View,
        patches: int,
        threshold: float | Tensor,
        watch: Watch | None,
    ) -> Found:
        branch, labels = self.model.branches[number], torch.tensor(sorted(wanted))
        # No score is above the root of its box's quality.
        proposals = view.propose(branch.proposer, 0 if watch else threshold * threshold)
        boxes, quality = proposals.boxes, proposals.quality
        if patches < branch.patches:
            [large] = (ops.area(boxes * view.patches_per_pixel) > CLOSE_UP**2).nonzero().unbind(1)
            boxes, quality = boxes[large], quality[large]
        classifier = self.classifiers[branch.patches]
        probabilities = classifier.probabilities(
            view.features(boxes), lambda index: view.details(boxes[index])
        )
        if watch:
            watch(boxes, probabilities)
        scores = classifier.scores(probabilities[:, labels], quality)
        # A weaker box never changes a stronger one, so it can go before they are merged.
        index, column = (scores >= threshold).nonzero().unbind(1)
        return boxes[index], scores[index, column], labels[column]


def likeness(model: Model, features: Tensor, others: Tensor) -> Tensor:
    """(N, M): cosines, as seen from the base's background."""
    return cosines_from(model.base.statistics.background.mean, features, others)


def _reporters(model: Model) -> list[set[int]]:
    """For each graft, its own branches, and those of its kin that are on the same scales.

    A proposer that was tuned on a later class has met more of the domain, and it runs in any case.
    """
    if not model.grafts:
        return []
    means = torch.stack([graft.features.mean for graft in model.grafts])
    alike = likeness(model, means, means) > KIN
    reporters = []
    for graft, row in zip(model.grafts, alike.tolist(), strict=True):
        scales = {model.branches[number].patches for number in graft.branches}
        lent = {number for kin in compress(model.grafts, row) for number in kin.branches}
        reporters.append({*graft.branches, *(one for one in lent if model.branches[one].patches in scales)})
    return reporters


def _scales(patches: int, frame: int, pixels: int) -> Iterator[int]:
    """The branch's own scale and, on a much larger image, the one that keeps the examples' pixel size."""
    yield patches
    if frame and pixels >= MUCH_LARGER * frame:
        yield min(SCALES, key=lambda rung: abs(math.log(rung * frame / (patches * pixels))))
