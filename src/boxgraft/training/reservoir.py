"""A bounded random sample of a stream of labelled features."""

import torch
from torch import Tensor


class Reservoir:
    """Keeps about `capacity` features however many pass, and never loses a rare label altogether."""

    FIRST_FEW = 20

    def __init__(self, capacity: int, generator: torch.Generator) -> None:
        self.capacity, self.generator = capacity, generator
        self.batches: list[tuple[Tensor, Tensor, Tensor]] = []
        self.held = 0

    def add(self, features: Tensor, labels: Tensor) -> None:
        self.batches.append((features.half(), labels, torch.rand(len(labels), generator=self.generator)))
        self.held += len(labels)
        if self.held > 1.25 * self.capacity:
            self._thin()

    def sample(self) -> tuple[Tensor, Tensor]:
        self._thin()
        features, labels, _ = self.batches[0]
        return features.float(), labels

    def _thin(self) -> None:
        """Keep the lowest lots, overall and for each label."""
        features, labels, lots = map(torch.cat, zip(*self.batches, strict=True))
        order = lots.argsort()
        keep = torch.arange(len(order)) < self.capacity
        for label in labels.unique():
            keep[(labels[order] == label).nonzero()[: self.FIRST_FEW]] = True
        index = order[keep]
        self.batches, self.held = (
            [(features[index], labels[index], lots[index])],
            min(len(index), self.capacity),
        )
