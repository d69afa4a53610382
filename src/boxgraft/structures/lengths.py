"""Lengths that stay free in an exported graph. While code is traced, `shape` holds tensors, not numbers."""

import torch
from torch import Tensor


def lengths(*values: float) -> Tensor:
    """As `torch.tensor`, which would fix them."""
    if torch.jit.is_tracing():
        return torch.stack([torch.zeros((), dtype=torch.long) + value for value in values])
    return torch.tensor(values)


def whole(value: Tensor) -> int:
    """As `int`, which would fix it."""
    return value.long() if torch.jit.is_tracing() else int(value)  # type: ignore[return-value]


def perhaps(condition: Tensor) -> bool:
    """As `bool`, for work that may be skipped. A graph always holds it, and must make it harmless."""
    return torch.jit.is_tracing() or bool(condition)


def at_most(value: int, most: int) -> int:
    """As `min`, which would fix the choice."""
    return whole(lengths(value, most).amin(0))
