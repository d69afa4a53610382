"""A figure over several seeds."""

from collections.abc import Sequence
from dataclasses import dataclass
from statistics import fmean, stdev


@dataclass(frozen=True)
class Spread:
    """A mean, and the sample standard deviation where there is more than one value."""

    mean: float
    std: float | None

    @staticmethod
    def of(values: Sequence[float]) -> Spread:
        return Spread(fmean(values), stdev(values) if len(values) > 1 else None)

    def __str__(self) -> str:
        return f"{self.mean:z.2f}" if self.std is None else f"{self.mean:z.2f} ± {self.std:.2f}"


Figures = dict[str, Spread]
