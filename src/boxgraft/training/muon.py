"""Muon (Jordan et al., 2024): momentum whose update is made orthogonal, with AdamW for the small tensors.

PyTorch's own works in bfloat16, which most CPUs only emulate, and takes no convolutions.
"""

from collections import defaultdict
from collections.abc import Iterable
from concurrent.futures import Executor
from typing import Any

import torch
from torch import Tensor

SMALLEST = 16
"""Output layers have fewer rows than this, and do better under AdamW."""


def suits(weight: Tensor) -> bool:
    return weight.ndim > 1 and len(weight) >= SMALLEST


def orthogonalise(matrices: Tensor) -> Tensor:
    """(N, rows, columns) with their singular values all brought near one, by Newton-Schulz steps."""
    if matrices.shape[1] > matrices.shape[2]:
        return orthogonalise(matrices.mT).mT
    matrices = matrices / matrices.norm(dim=(1, 2), keepdim=True).clamp(min=1e-12)
    gram = matrices @ matrices.mT
    product = identity = torch.eye(gram.shape[1], device=gram.device)
    for _ in range(5):
        step = torch.baddbmm(3.4445 * identity - 4.775 * gram, gram, gram, alpha=2.0315)
        product, gram = step @ product, step @ gram @ step
    return product @ matrices


class Muon(torch.optim.Optimizer):
    """Updates are scaled to the size of AdamW's, so that one rate serves both."""

    def __init__(
        self, weights: Iterable[Tensor], pool: Executor, *, momentum: float, weight_decay: float
    ) -> None:
        largest_first = sorted(weights, key=lambda weight: -weight.numel())
        super().__init__(largest_first, {"lr": 0.0, "momentum": momentum, "weight_decay": weight_decay})
        self.pool = pool

    def step(self, closure: Any = None) -> Any:
        """Weights of one shape go together: an adapter has dozens, each too small to be worth a call."""
        by_shape = defaultdict(list)
        for weight in self.param_groups[0]["params"]:
            by_shape[weight.shape].append(weight)
        list(self.pool.map(self._update, by_shape.values()))

    @torch.no_grad()
    def _update(self, weights: list[Tensor]) -> None:
        settings = self.param_groups[0]
        gradients = torch.stack([weight.grad for weight in weights if weight.grad is not None])
        velocity = self.state[weights[0]].setdefault("velocity", torch.zeros_like(gradients))
        velocity.lerp_(gradients, 1 - settings["momentum"])
        updates = orthogonalise(gradients.lerp(velocity, settings["momentum"]).flatten(2))
        rate = 0.2 * settings["lr"] * max(updates.shape[1:]) ** 0.5
        torch._foreach_mul_(weights, 1 - settings["lr"] * settings["weight_decay"])
        torch._foreach_sub_(weights, updates.reshape(gradients.shape).unbind(), alpha=rate)
