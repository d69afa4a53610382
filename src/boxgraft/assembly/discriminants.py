"""Fine distinctions, by linear discriminants.

They are solved from statistics alone whenever a model is loaded, so they follow every later lesson, and
the order of lessons has no bearing on them. They only move probability that the rows gave, or take it away.
"""

from collections.abc import Sequence

import torch
from torch import Tensor

from boxgraft.knobs import T
from boxgraft.memory.gaussian import Gaussian

ENOUGH = 20
"""Examples. A class with more has no more say in the pooled covariance."""


def directions(classes: Sequence[Gaussian], centre: Tensor) -> Tensor:
    """(K, D): each class's mean less `centre`, times the inverse of the pooled and shrunk covariance."""
    say = torch.tensor([float(min(one.count, ENOUGH)) for one in classes])
    roots = torch.cat([one.root * share.sqrt() for one, share in zip(classes, say / say.sum(), strict=True)])
    ridge = T.shrink * roots.square().sum() / 100 + 1e-5
    apart = torch.stack([one.mean for one in classes]) - centre
    inner = roots @ roots.T + ridge * torch.eye(len(roots))
    return (apart - torch.linalg.solve(inner, roots @ apart.T).T @ roots) / ridge  # Woodbury's identity


class Ranker:
    """Shares a group's probability out again among its K classes, which may look alike."""

    def __init__(self, classes: Sequence[Gaussian]) -> None:
        means = torch.stack([one.mean for one in classes])
        centre = means.mean(0)
        weight = directions(classes, centre)
        # Few examples understate a class's spread, and so overstate the evidence. So the logits are scaled
        # until a typical class leads its nearest neighbour by as much as its examples can vouch for.
        products = weight @ (means - centre).T
        leads = (products.diag()[:, None] + products.diag()) / 2 - products
        nearest = leads.fill_diagonal_(torch.inf).amin(1).median().clamp(min=1e-6)
        count = sum(min(one.count, ENOUGH) for one in classes) / len(classes)
        self.weight = weight * (T.k * count / nearest).clamp(max=T.lda)
        self.bias = -(self.weight * (centre + means) / 2).sum(1)

    def share_out(self, probabilities: Tensor, details: Tensor) -> Tensor:
        """(N, K) probabilities, with the same sum for each box."""
        logits = details @ self.weight.T + self.bias + T.alpha * probabilities.clamp(min=1e-12).log()
        return logits.softmax(1) * probabilities.sum(1, keepdim=True)


class Gate:
    """Between a class and something that was mistaken for it."""

    def __init__(self, right: Gaussian, wrong: Gaussian) -> None:
        direction = directions([right, wrong], right.mean)[1]
        # If the two are all but the same, the gate stays open rather than cut the class at random.
        self.weight = direction / (direction @ (wrong.mean - right.mean)).clamp(min=2)
        self.bias = -self.weight @ right.mean

    def position(self, features: Tensor) -> Tensor:
        """0 at the class's mean, and 1 at the mistakes'."""
        return features @ self.weight + self.bias

    def passes(self, features: Tensor) -> Tensor:
        """The share of its probability that each feature keeps."""
        return (T.steep * (T.mid - self.position(features))).sigmoid()
