"""Detection with a host, and the grafts beside it."""

from collections import defaultdict
from collections.abc import Callable
from copy import copy
from functools import cache, partial

import torch
from torch import Tensor
from torch.nn import functional as F

from boxgraft.defaults import THRESHOLD
from boxgraft.hosts.frozen import FrozenHost
from boxgraft.hosts.protocol import Host
from boxgraft.inference.merging import Found
from boxgraft.inference.model import Model
from boxgraft.inference.pipeline import Pipeline, Watch, likeness
from boxgraft.inference.settling import settle
from boxgraft.runtime.views import Picture, View
from boxgraft.structures import Detections, ops

UNWEIGHED = 0.7
"""The probability that a graft needs against a host that is sure of a class for which the base has no row."""
SAME_KIND, SAME_THING = 0.5, 0.7
"""The `likeness` from which a host's box may repeat a mistake, and does if its class has no row."""


class HostPipeline:
    def __init__(self, model: Model, view_of: Callable[[Picture, int], View], opened: Host | None) -> None:
        assert model.host
        self.model, self.view_of = model, view_of
        self.mistakes: dict[str, list[Tensor]] = defaultdict(list)
        for correction in model.host.corrections:
            self.mistakes[correction.name].append(correction.wrong.mean)
        self.host = FrozenHost(model.host.identity, opened)
        self.host_labels = torch.tensor([model.label_of[name] for name in model.inborn])
        self.grafts = _Grafts(model, view_of) if model.grafts else None
        self.is_taught = torch.tensor([name in model.taught for name in model.names])
        self.has_row = torch.arange(len(model.names)) < len(set(model.row_names))

    def detect(self, image: Picture, threshold: float, watch: Watch | None = None) -> Detections:
        """The caller leaves out hidden classes."""
        view_at = cache(partial(self.view_of, image))
        # A box that is shown by default has its say at any threshold, so a higher one only takes away.
        least = min(threshold, THRESHOLD)
        boxes, scores, labels = self.host.detect(image)
        boxes, scores, labels = (each[scores >= least] for each in (boxes, scores, self.host_labels[labels]))
        scores = scores.where(~self._mistaken(view_at, boxes, labels), -1)
        if watch:
            watch(boxes, F.one_hot(labels, len(self.model.names)) * scores.clamp(min=0)[:, None])
        if self.grafts:
            grafts, probabilities_at = self._grafted(image, view_at, least, watch)
            # A class with a row has had its say in the graft's softmax. Any other has only the host's word.
            needed = torch.where(self.has_row[labels], 0, UNWEIGHED * scores.square())
            sureness = probabilities_at(grafts[0]).gather(1, grafts[2][:, None])[:, 0]
            convinced = sureness >= needed[:, None]
            alike = probabilities_at(boxes)[:, grafts[2]] >= THRESHOLD**2  # a score is a square root
            scores = torch.cat(settle((boxes, scores, labels), grafts, convinced, alike))
            boxes, labels = torch.cat([boxes, grafts[0]]), torch.cat([labels, grafts[2]])
        order = scores.argsort(descending=True, stable=True)
        order = order[scores[order] >= threshold]
        names = [self.model.names[label] for label in labels[order].tolist()]
        return Detections(boxes[order].numpy(), scores[order].numpy(), names)

    def _grafted(
        self, image: Picture, view_at: Callable[[int], View], threshold: float, watch: Watch | None
    ) -> tuple[Found, Callable[[Tensor], Tensor]]:
        """The taught classes' detections, and for any boxes the probabilities of their nearest proposals."""
        assert self.grafts
        seen = []

        def note(proposals: Tensor, probabilities: Tensor) -> None:
            seen.append((proposals, probabilities))
            if watch:
                watch(proposals, probabilities * self.is_taught)

        grafts = copy(self.grafts)
        grafts.view_of = lambda _, patches: view_at(patches)  # shared with the corrections
        found = grafts.detect(image, threshold, note).only(self.model.taught)
        boxes = torch.from_numpy(found.xyxy)
        labels = torch.tensor([self.model.label_of[name] for name in found.names], dtype=torch.long)
        proposals, probabilities = map(torch.cat, zip(*seen, strict=True))
        probabilities = F.pad(probabilities, (0, 0, 0, 1))  # for an image with no proposal

        def probabilities_at(where: Tensor) -> Tensor:
            return probabilities[ops.best(ops.iou(where[:, None], proposals))[1]]

        return (boxes, torch.from_numpy(found.scores), labels), probabilities_at

    def _mistaken(self, view_at: Callable[[int], View], boxes: Tensor, labels: Tensor) -> Tensor:
        """Which of the host's boxes repeat a mistake. The backbone runs only if one has a corrected name."""
        model, mistaken = self.model, torch.zeros(len(boxes), dtype=torch.bool)
        for name, wrong in self.mistakes.items():
            if (named := labels == model.label_of[name]).any():
                features = view_at(model.branches[0].patches).features(boxes[named])
                right = _means(model, name)
                bar = (
                    likeness(model, features, right).amax(1).clamp(min=SAME_KIND)
                    if len(right)
                    else SAME_THING
                )
                mistaken[named] = likeness(model, features, torch.stack(wrong)).amax(1) > bar
        return mistaken


def _means(model: Model, name: str) -> Tensor:
    """What the base and the grafts know of a class's looks: up to two mean features."""
    means = [*model.base.statistics.means, *(graft.features.mean for graft in model.grafts)]
    return torch.stack(means)[torch.tensor([each == name for each in model.row_names])]


class _Grafts(Pipeline):
    """The base's own pass is left out unless it serves a taught class."""

    def _passes(self, pixels: int) -> dict[int, dict[int, set[int]]]:
        taught = {self.model.label_of[name] for name in self.model.taught}
        needed = {
            patches: {branch: labels for branch, labels in wanted.items() if labels & taught}
            for patches, wanted in super()._passes(pixels).items()
        }
        return {patches: wanted for patches, wanted in needed.items() if wanted}
