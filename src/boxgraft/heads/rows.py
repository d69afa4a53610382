"""A base's own classifier: one linear softmax over its classes and background."""

from typing import Protocol

from torch import Tensor
from torch.nn import functional as F


class Classifier(Protocol):
    @property
    def classes(self) -> tuple[str, ...]: ...

    @property
    def learned(self) -> tuple[str, ...]:
        """Those of them that the base's proposer was not trained on."""

    def probabilities(self, features: Tensor) -> Tensor:
        """(N, classes), from RoI features. What is left of 1 is background."""


def probabilities(features: Tensor, rows: Tensor) -> Tensor:
    return logits(features, rows).softmax(1)[:, 1:]


def logits(features: Tensor, rows: Tensor) -> Tensor:
    """(N, 1 + C): the background's zero, then each row's logit. `rows` is (C, D + 1), the bias last."""
    return F.pad(F.linear(features, rows[:, :-1], rows[:, -1]), (1, 0))
