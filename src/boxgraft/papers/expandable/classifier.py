"""Expandable-RCNN's classifier: cosines to imprinted weights, under a group softmax layer.

Shapes: C base classes, K imprinted ones, D features.
"""

from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn import functional as F

GROUPS = ("background", "base", "novel")


@dataclass(frozen=True)
class Imprinting:
    """What takes the place of the base's rows while a model has imprinted classes."""

    centre: Tensor
    """Cosines are measured from here."""
    scale: float
    pretrained: Tensor
    """(1 + C, D): the background's weight, then each base class's, at unit length."""
    proxies: dict[str, Tensor]
    """The collection of background proxies, one for each imprinted class."""
    gains: Tensor
    offsets: Tensor
    """The layer's alpha and beta for each of `GROUPS`."""

    def embed(self, features: Tensor) -> Tensor:
        return F.normalize(features - self.centre, dim=-1)

    def weights(self, imprinted: Tensor) -> Tensor:
        """(1 + C + K, D): every class's weight, scaled so that it gives the logit before the correction.

        The background's is the mean over all classes met so far (equation 5). The pretrained one stands
        in for the proxy of each base class.
        """
        background = (len(self.pretrained) - 1) * self.pretrained[0]
        background = sum((F.normalize(proxy, dim=0) for proxy in self.proxies.values()), background)
        return self.scale * F.normalize(torch.cat([background[None], self.pretrained[1:], imprinted]))

    def groups(self, imprinted: int) -> Tensor:
        """The group of each of those weights."""
        return torch.repeat_interleave(torch.tensor([1, len(self.pretrained) - 1, imprinted]))

    def rows(self, imprinted: Tensor) -> Tensor:
        """(C + K, D + 1). The correction (equation 6) is linear, so it folds into plain rows."""
        group = self.groups(len(imprinted))
        rows = torch.cat([self.gains[group, None] * self.weights(imprinted), self.offsets[group, None]], 1)
        return rows[1:] - rows[0]
