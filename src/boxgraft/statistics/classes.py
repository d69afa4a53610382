"""All that a model keeps of its base images, and the forger that samples it."""

from dataclasses import dataclass, replace
from functools import cached_property

import torch
from torch import Tensor
from torch.nn import functional as F

from boxgraft.errors import BoxgraftError
from boxgraft.statistics.gaussian import Gaussian, root_of
from boxgraft.statistics.watchers import DataWatcher
from boxgraft.structures.labels import BACKGROUND

USUAL, LEAST_CONTRAST = 0.65, 0.8
"""ViT-S's cosine from an object to its class's mean, and the least share of it that is allowed for."""


@dataclass(frozen=True)
class Statistics:
    """Of the RoI features of C classes. The head above them is linear, so Gaussians forge well enough."""

    counts: tuple[int, ...]
    means: Tensor
    """(C, D)"""
    within: Tensor
    """(D, D), the root of the within-class covariance that all classes share."""
    background: Gaussian
    fixed_length: float | None = 1.0
    """That of every feature, if they all have the same."""

    @property
    def length(self) -> float:
        """The root mean square of the length of an object's feature."""
        return float((self.means.square().sum(1).mean() + self.within.square().sum()).sqrt())

    @cached_property
    def contrast(self) -> float:
        """How high cosines run in these features, against those on which thresholds were chosen.

        Cosines are divided by it. It is never over 1, as a base of a few uniform classes would show its data
        in that, and not its backbone.
        """
        signal = (self.means - self.background.mean).square().sum(1).mean()
        cosine = (signal / (signal + self.within.square().sum()).clamp(min=1e-12)).sqrt()
        return float((cosine / USUAL).clamp(LEAST_CONTRAST, 1))

    def scaled(self, factor: float) -> Statistics:
        background = Gaussian(
            self.background.count, factor * self.background.mean, factor * self.background.root
        )
        return replace(self, means=factor * self.means, within=factor * self.within, background=background)

    def settled(self, forged: Tensor) -> Tensor:
        """Forged features, brought to the length that real ones have."""
        return self.fixed_length * F.normalize(forged) if self.fixed_length else forged

    def likeness(self, features: Tensor, others: Tensor) -> Tensor:
        """(N, M): the cosine of each feature to each of `others`, as seen from the background."""
        return cosines_from(self.background.mean, features, others) / self.contrast

    def gaussian(self, label: int) -> Gaussian:
        """Of one base class."""
        return Gaussian(self.counts[label], self.means[label], self.within)


def cosines_from(centre: Tensor, features: Tensor, others: Tensor) -> Tensor:
    return F.normalize(features - centre, dim=1) @ F.normalize(others - centre, dim=1).T


class Recorder:
    """Gathers `Statistics` batch by batch, in memory that depends on neither images nor boxes."""

    def __init__(self) -> None:
        self.by_class = DataWatcher()
        self.by_kind = DataWatcher(covariance=True)  # all objects as one class, and background

    def watch(self, features: Tensor, labels: Tensor) -> None:
        self.by_class.watch(features, labels)
        self.by_kind.watch(features, labels.clamp(max=0))

    def absorb(self, other: Recorder) -> None:
        self.by_class.absorb(other.by_class)
        self.by_kind.absorb(other.by_kind)

    def statistics(self, classes: int) -> Statistics:
        if BACKGROUND not in self.by_kind.classes:
            raise BoxgraftError("the boxes fill their images, so there is no background to tell objects from")
        moments = [self.by_class.classes[label] for label in range(classes)]
        counts, means = torch.tensor([m.count for m in moments]), torch.stack([m.mean for m in moments])
        objects, background = self.by_kind.classes[0], self.by_kind.classes[BACKGROUND]
        # The scatter within classes is the whole scatter less that between their means.
        apart = (means - objects.mean) * counts[:, None].sqrt()
        within = ((objects.count - 1) * objects.variance - apart.T @ apart) / max(objects.count - classes, 1)
        return Statistics(
            tuple(counts.tolist()),
            means.float(),
            root_of(within),
            Gaussian(background.count, background.mean.float(), root_of(background.variance)),
        )
