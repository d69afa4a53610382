"""What NIFF's data watchers recorded of each class, and how far forged features are from it."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import reduce
from operator import add

import torch
from torch import Tensor

from boxgraft.statistics.watchers import Moments

FLOOR = 0.01
"""Of a place's mean variance, added to every variance there. A unit that never fires has none at all."""


@dataclass(frozen=True)
class Profile:
    """The mean and variance of each class at one place in the RoI head, both (classes, channels)."""

    means: Tensor
    variances: Tensor

    @staticmethod
    def of(classes: Iterable[Moments]) -> Profile:
        means, variances = zip(*((one.mean, one.variance) for one in classes), strict=True)
        return Profile(torch.stack(means).float(), torch.stack(variances).float())

    def moments(self, counts: Sequence[int]) -> list[Moments]:
        return list(map(Moments, counts, self.means.double(), self.variances.double(), strict=True))

    def pooled(self, counts: Sequence[int]) -> Profile:
        """Class-agnostic statistics: every class has those of all together."""
        return Profile.of([reduce(add, self.moments(counts))] * len(counts))

    def to(self, device: torch.device) -> Profile:
        return Profile(self.means.to(device), self.variances.to(device))

    def divergence(self, label: int, forged: Tensor) -> Tensor:
        """Equation 4's first term, for a batch (N, channels): KL(recorded ‖ forged), a mean over channels."""
        floor = FLOOR * self.variances.mean() + 1e-12
        variance, mean = torch.var_mean(forged, 0)
        recorded, variance = self.variances[label] + floor, variance + floor
        spread = (recorded + (mean - self.means[label]).square()) / variance
        return ((variance / recorded).log() / 2 - (1 - spread) / 2).mean()
