"""Muon (Jordan et al., 2024): momentum whose update is made orthogonal, with AdamW for the small tensors.

PyTorch's own works in bfloat16, which most CPUs only emulate, and takes no convolutions.
"""

from collections.abc import Iterable
from concurrent.futures import Executor
from typing import Any

import torch
from torch import Tensor

SMALLEST = 16
"""Output layers have fewer rows than this, and do better under AdamW."""


def suits(weight: Tensor) -> bool:
    return weight.ndim > 1 and len(weight) >= SMALLEST


def orthogonalise(matrix: Tensor) -> Tensor:
    """The matrix with its singular values all brought near one, by Newton-Schulz steps on its Gram matrix."""
    if len(matrix) > matrix.shape[1]:
        return orthogonalise(matrix.T).T
    matrix = matrix / matrix.norm().clamp(min=1e-12)
    gram = matrix @ matrix.T
    product = identity = torch.eye(len(gram), device=matrix.device)
    for _ in range(5):
        step = torch.addmm(3.4445 * identity - 4.775 * gram, gram, gram, alpha=2.0315)
        product, gram = step @ product, step @ gram @ step
    return product @ matrix


class Muon(torch.optim.Optimizer):
    """Updates are scaled to the size of AdamW's, so that one rate serves both."""

    def __init__(
        self, weights: Iterable[Tensor], pool: Executor, *, momentum: float, weight_decay: float
    ) -> None:
        largest_first = sorted(weights, key=lambda weight: -weight.numel())
        super().__init__(largest_first, {"lr": 0.0, "momentum": momentum, "weight_decay": weight_decay})
        self.pool = pool

    def step(self, closure: Any = None) -> Any:
        list(self.pool.map(self._update, self.param_groups[0]["params"]))

    @torch.no_grad()
    def _update(self, weight: Tensor) -> None:
        settings, gradient = self.param_groups[0], weight.grad
        assert gradient is not None
        velocity = self.state[weight].setdefault("velocity", torch.zeros_like(weight))
        velocity.lerp_(gradient, 1 - settings["momentum"])
        update = orthogonalise(gradient.lerp(velocity, settings["momentum"]).flatten(1))
        weight.mul_(1 - settings["lr"] * settings["weight_decay"])
        weight.sub_(update.view_as(weight), alpha=0.2 * settings["lr"] * max(update.shape) ** 0.5)
