"""All that a model keeps of its base images, and the forger that samples it."""

from dataclasses import dataclass

import torch
from torch import Tensor

from boxgraft.memory.gaussian import Gaussian, noise, root_of
from boxgraft.memory.watchers import DataWatcher

BACKGROUND = -1


@dataclass(frozen=True)
class Statistics:
    """Of the RoI features of C classes. The head above them is linear, so Gaussians forge well enough."""

    counts: tuple[int, ...]
    means: Tensor
    """(C, D)"""
    within: Tensor
    """(D, D), the root of the within-class covariance that all classes share."""
    background: Gaussian

    def vary(self, features: Tensor, generator: torch.Generator, amount: float = 1) -> Tensor:
        """Other members of the same classes, as far apart as base objects of one class were."""
        return features + amount * noise(self.within, len(features), generator)

    def gaussian(self, label: int) -> Gaussian:
        """Of one base class."""
        return Gaussian(self.counts[label], self.means[label], self.within)


class Recorder:
    """Gathers `Statistics` batch by batch, in memory that depends on neither images nor boxes."""

    def __init__(self) -> None:
        self.by_class = DataWatcher()
        self.by_kind = DataWatcher(covariance=True)  # all objects as one class, and background

    def watch(self, features: Tensor, labels: Tensor) -> None:
        self.by_class.watch(features, labels)
        self.by_kind.watch(features, labels.clamp(max=0))

    def statistics(self, classes: int) -> Statistics:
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
