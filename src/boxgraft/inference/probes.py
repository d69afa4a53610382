"""Weighing what the rows say of taught classes against what their probes say."""

from collections.abc import Mapping

import torch
from torch import Tensor
from torch.nn import functional as F

from boxgraft.inference.model import Probe

MOST_SAY, HALFWAY = 0.8, 10
"""A probe's say grows to this share, and has half of it at this `Probe.worth`."""
LOWEST, POWER = 0.2, 1.5


class Probes:
    """A weighted geometric mean of the two, for the K classes in these columns."""

    def __init__(self, by_column: Mapping[int, Probe]) -> None:
        probes = by_column.values()
        self.columns = torch.tensor(list(by_column))
        self.rows = torch.cat([probe.rows for probe in probes])
        lessons = torch.tensor([len(probe.rows) for probe in probes])[:, None]
        # (K, L) places in `rows`. A class of fewer lessons repeats its own, which leaves their maximum alone.
        self.own = lessons.cumsum(0) - lessons + torch.arange(int(lessons.max())) % lessons
        self.say = torch.tensor([MOST_SAY * probe.worth / (probe.worth + HALFWAY) for probe in probes])

    def weigh(self, probabilities: Tensor, room: Tensor, details: Tensor) -> Tensor:
        """No class gets more than `room` (N, 1): a probe never met the base classes, so it can't rob them."""
        values = F.linear(details, self.rows[:, :-1], self.rows[:, -1])[:, self.own].amax(2)
        second = room * values.clamp(LOWEST, 1) ** POWER
        mean = probabilities[:, self.columns] ** (1 - self.say) * second**self.say
        return probabilities.scatter(1, self.columns.expand_as(mean), mean)
