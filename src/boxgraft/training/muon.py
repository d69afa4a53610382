"""Muon (Jordan et al., 2024): momentum whose update is made orthogonal, with AdamW for the small tensors.

PyTorch's own works in bfloat16, which most CPUs only emulate, and takes no convolutions.
"""

from collections.abc import Iterable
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

    def __init__(self, weights: Iterable[Tensor], *, momentum: float, weight_decay: float) -> None:
        super().__init__(weights, {"lr": 0.0, "momentum": momentum, "weight_decay": weight_decay})

    @torch.no_grad()
    def step(self, closure: Any = None) -> Any:
        for group in self.param_groups:
            for weight in group["params"]:
                if weight.grad is None:
                    continue
                velocity = self.state[weight].setdefault("velocity", torch.zeros_like(weight))
                velocity.lerp_(weight.grad, 1 - group["momentum"])
                update = orthogonalise(weight.grad.lerp(velocity, group["momentum"]).flatten(1))
                weight.mul_(1 - group["lr"] * group["weight_decay"])
                weight.sub_(update.view_as(weight), alpha=0.2 * group["lr"] * max(update.shape) ** 0.5)
