"""How much each weight matters to the classes already known, and the penalty for moving it.

`ewc` is the diagonal of the Fisher information (Kirkpatrick et al., 2017), summed over the training images.
`mewc` is NIFF's mean of that over each layer. `mas` is the sensitivity of the output (Aljundi et al., 2018).
"""

from collections.abc import Mapping
from typing import Literal

import torch
from torch import Tensor

Measure = Literal["mewc", "ewc", "mas"]
Importance = dict[str, Tensor]
"""By the name of the weight: a tensor of its shape, or one number for all of it."""


def added(old: Importance, new: Importance) -> Importance:
    """The importance to two tasks together. Layers may have gained rows for the second."""
    total = {name: value.clone() for name, value in new.items()}
    for name, value in old.items():
        (total[name][: len(value)] if value.ndim else total[name]).add_(value)
    return total


def penalty(weights: Mapping[str, Tensor], anchors: Mapping[str, Tensor], importance: Importance) -> Tensor:
    """The sum of each weight's importance times its squared distance from its anchor. New rows are free."""
    return torch.stack(
        [
            (importance[name] * (weight[: len(anchors[name])] - anchors[name]).square()).sum()
            for name, weight in weights.items()
        ]
    ).sum()
