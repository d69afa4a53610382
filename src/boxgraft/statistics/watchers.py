"""NIFF's data watchers (Guirguis et al., CVPR 2023, section 3.3): statistics gathered batch by batch."""

from dataclasses import dataclass

from torch import Tensor


@dataclass(frozen=True)
class Moments:
    """The count, mean and corrected variance of some features. A 2-D `variance` is their covariance."""

    count: int
    mean: Tensor
    variance: Tensor

    @staticmethod
    def of(features: Tensor, *, covariance: bool = False) -> Moments:
        features = features.double()
        mean = features.mean(0)
        centred = features - mean
        scatter = centred.T @ centred if covariance else centred.square().sum(0)
        return Moments(len(features), mean, scatter / max(len(features) - 1, 1))

    def __add__(self, new: Moments) -> Moments:
        count = self.count + new.count
        mean = (self.count * self.mean + new.count * new.mean) / count  # equation 2
        gap = new.mean - self.mean
        apart = gap.outer(gap) if self.variance.ndim == 2 else gap.square()  # the paper omits this square
        within = (self.count - 1) * self.variance + (new.count - 1) * new.variance
        variance = (within + self.count * new.count / count * apart) / (count - 1)  # equation 3
        return Moments(count, mean, variance)


class DataWatcher:
    """The running moments of each class at one place in the RoI head."""

    def __init__(self, *, covariance: bool = False) -> None:
        self.covariance = covariance
        self.classes: dict[int, Moments] = {}

    def watch(self, features: Tensor, labels: Tensor) -> None:
        """Take in a batch, (N, D) or (N, D, H, W). Maps are averaged over space first."""
        if features.ndim > 2:
            features = features.flatten(2).mean(2)
        for label in labels.unique().tolist():
            self._add(label, Moments.of(features[labels == label].detach(), covariance=self.covariance))

    def absorb(self, other: DataWatcher) -> None:
        """Take in all that another worker's watcher has seen."""
        for label, moments in other.classes.items():
            self._add(label, moments)

    def _add(self, label: int, batch: Moments) -> None:
        self.classes[label] = self.classes[label] + batch if label in self.classes else batch
