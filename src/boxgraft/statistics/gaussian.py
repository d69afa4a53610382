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
    def of(features: Tensor, count: float, rank: int, weights: Tensor | None = None) -> Gaussian:
        """The mean and `rank` main directions of `features`, which stand for `count` objects."""
        weights = torch.ones(len(features)) if weights is None else weights
        shares = weights / weights.sum()
        mean = shares @ features
        return Gaussian(count, mean, main_directions((features - mean) * shares[:, None].sqrt(), rank))

    def merged(self, other: Gaussian) -> Gaussian:
        """The statistics of both samples together."""
        count = self.count + other.count
        a, b = self.count / count, other.count / count
        apart = (a * b) ** 0.5 * (self.mean - other.mean)
        root = torch.cat([a**0.5 * self.root, b**0.5 * other.root, apart[None]])
        rank = max(len(self.root), len(other.root))
        return Gaussian(count, a * self.mean + b * other.mean, main_directions(root, rank))

    def forge(self, count: int, generator: torch.Generator) -> Tensor:
        return self.mean + noise(self.root, count, generator)


@dataclass(frozen=True)
class Cluster:
    """Some boxes, by the statistics of both their features. Clusters add up, in any order."""

    features: Gaussian
    details: Gaussian

    @property
    def count(self) -> float:
        return self.features.count

    @staticmethod
    def of(
        features: Tensor, details: Tensor, count: float, rank: int, weights: Tensor | None = None
    ) -> Cluster:
        return Cluster(*(Gaussian.of(one, count, rank, weights) for one in (features, details)))

    def __add__(self, other: Cluster) -> Cluster:
        return Cluster(self.features.merged(other.features), self.details.merged(other.details))


def noise(root: Tensor, count: int, generator: torch.Generator) -> Tensor:
    """Draws of mean zero and covariance `root.T @ root`, in opposite pairs so that they don't drift."""
    half = torch.randn((count + 1) // 2, len(root), generator=generator) @ root
    return torch.cat([half, -half])[:count]


def root_of(covariance: Tensor, rank: int | None = None) -> Tensor:
    """The main directions of a covariance, each as long as its standard deviation."""
    values, vectors = torch.linalg.eigh(covariance)
    return (vectors * values.clamp(min=0).sqrt()).T.flip(0)[:rank].float().contiguous()


def main_directions(rows: Tensor, rank: int, *, exact: bool = False) -> Tensor:
    """At most `rank` rows with the same main second moments, from the smaller of the two Gram matrices.

    Unless they must be `exact`, they are rounded so that the model file stores them in half the room.
    """
    if rank == 0 or len(rows) == 0:
        return rows[:0]
    if len(rows) > 4 * rank:  # a random sketch, with one power iteration (Halko et al., 2011)
        sketch = torch.randn(len(rows), 2 * rank, generator=torch.Generator().manual_seed(0))
        rows = torch.linalg.qr(rows @ (rows.T @ sketch)).Q.T @ rows
    rows = rows.double()  # in float32, many repeated rows and dead channels can make eigenvectors NaN
    if len(rows) > rows.shape[1]:
        root = root_of(rows.T @ rows, rank)
    else:
        root = torch.linalg.eigh(rows @ rows.T).eigenvectors.T.flip(0)[:rank] @ rows
    return root.float() if exact else root.half().float()
