"""How long a run is, and how its weights move."""

import math
from collections.abc import Callable, Mapping
from concurrent.futures import Executor
from dataclasses import dataclass
from typing import Annotated, Literal

from msgspec import Meta
from torch import Tensor
from torch.optim import SGD, AdamW, Optimizer

from boxgraft.training import muon

Share = Annotated[float, Meta(ge=0, le=1)]
Weight = Annotated[float, Meta(ge=0, le=1e9)]
Count = Annotated[int, Meta(ge=1)]

MOMENTUM = 0.9


@dataclass(frozen=True)
class Schedule:
    """A linear warm-up to `rate`, and then a decay."""

    steps: Annotated[int, Meta(ge=0)]
    rate: Weight
    batch: Count
    """Samples to a step, over all workers."""
    weight_decay: Weight = 0.05
    warm_up: Weight = 0.05
    """A number of steps or, below 1, a share of the run."""
    optimiser: Literal["muon", "adamw", "sgd"] = "muon"
    drops: tuple[Share, ...] | None = None
    """The shares of the run at which the rate falls tenfold. With None, it follows a cosine."""
    clip: Weight | None = 2.0
    """The longest that a gradient may be."""

    def optimisers(
        self, weights: Mapping[str, Tensor], rate_factor: Callable[[str], float], pool: Executor
    ) -> list[Optimizer]:
        """`rate_factor` gives a weight's share of the rate, by its name."""
        found: list[Optimizer] = []
        for share in sorted(set(map(rate_factor, weights))):
            group = [weight for name, weight in weights.items() if rate_factor(name) == share]
            for optimiser in self._optimisers(group, pool):
                optimiser.param_groups[0]["rate_factor"] = share
                found.append(optimiser)
        return found

    def _optimisers(self, weights: list[Tensor], pool: Executor) -> list[Optimizer]:
        if self.optimiser == "sgd":
            return [SGD(weights, momentum=MOMENTUM, weight_decay=self.weight_decay, fused=True)]
        if self.optimiser == "adamw":
            return [AdamW(weights, weight_decay=self.weight_decay, fused=True)]
        large, small = [one for one in weights if muon.suits(one)], [w for w in weights if not muon.suits(w)]
        return [
            *([muon.Muon(large, pool, momentum=MOMENTUM, weight_decay=self.weight_decay)] if large else []),
            *([AdamW(small, weight_decay=0, fused=True)] if small else []),
        ]

    def rate_at(self, step: int) -> float:
        rising = self.warm_up * (self.steps if self.warm_up < 1 else 1)
        rate = self.rate * min((step + 1) / max(rising, 1), 1)
        if self.drops is None:
            return rate * (1 + math.cos(math.pi * step / self.steps)) / 2
        return rate * 0.1 ** sum(step >= round(drop * self.steps) for drop in self.drops)
