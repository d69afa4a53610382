"""A Gaussian over features, which forges new ones."""

from dataclasses import dataclass

import torch
from torch import Tensor


@dataclass(frozen=True)
class Gaussian:
    """The covariance is `root.T @ root`: a few rows hold the main directions, in little room."""

    count: float
    mean: Tensor
    root: Tensor

    @staticmethod
    def of(features: Tensor, count: float, rank: int) -> "Gaussian":
        """The mean and `rank` main directions of `features`, which stand for `count` objects."""
        mean = features.mean(0)
        return Gaussian(count, mean, _main_directions((features - mean) / len(features) ** 0.5, rank))

    def merged(self, other: "Gaussian") -> "Gaussian":
        """The statistics of both samples together."""
        count = self.count + other.count
        a, b = self.count / count, other.count / count
        apart = (a * b) ** 0.5 * (self.mean - other.mean)
        root = torch.cat([a**0.5 * self.root, b**0.5 * other.root, apart[None]])
        rank = max(len(self.root), len(other.root))
        return Gaussian(count, a * self.mean + b * other.mean, _main_directions(root, rank))

    def forge(self, count: int, generator: torch.Generator) -> Tensor:
        return self.mean + noise(self.root, count, generator)


def noise(root: Tensor, count: int, generator: torch.Generator) -> Tensor:
    """Draws of mean zero and covariance `root.T @ root`, in opposite pairs so that they don't drift."""
    half = torch.randn((count + 1) // 2, len(root), generator=generator) @ root
    return torch.cat([half, -half])[:count]


def root_of(covariance: Tensor, rank: int | None = None) -> Tensor:
    """The main directions of a covariance, each as long as its standard deviation."""
    values, vectors = torch.linalg.eigh(covariance)
    return (vectors * values.clamp(min=0).sqrt()).T.flip(0)[:rank].float().contiguous()


def _main_directions(rows: Tensor, rank: int) -> Tensor:
    """At most `rank` rows with the same main second moments, from the smaller of the two Gram matrices."""
    rows = rows.double()  # in float32, many repeated rows and dead channels can make eigenvectors NaN
    if len(rows) > rows.shape[1]:
        root = root_of(rows.T @ rows, rank)
    else:
        root = torch.linalg.eigh(rows @ rows.T).eigenvectors.T.flip(0)[:rank] @ rows
    return root.half().float()  # the model file then stores it in half the room
