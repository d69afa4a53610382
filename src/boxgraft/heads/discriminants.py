"""Fine distinctions, by linear discriminants.

They are solved from statistics alone whenever a model is loaded, so they follow every later lesson, and
the order of lessons has no bearing on them. They only move probability that the rows gave, or take it away.
"""

from collections.abc import Sequence

import torch
from torch import Tensor
from torch.nn import functional as F

from boxgraft.statistics.gaussian import Gaussian

ENOUGH = 20
"""Examples. A class with more has no more say in the pooled covariance."""
RIDGE = 5e-4
"""The variance allowed in every direction, as a share of the total that the statistics hold."""
HANDICAP = 0.05 / RIDGE
"""The mean of n examples is far from every new one, its own class's too, by about this logit over n."""
SHARPEST = 0.6
VOUCHING = 7
"""Examples. More make the ranker no surer, since the next photo may show a class in a way that none did."""
STEEPNESS = 7


def _directions(classes: Sequence[Gaussian], centre: Tensor) -> Tensor:
    """(K, D): each class's mean less `centre`, times the inverse of the pooled covariance."""
    say = torch.tensor([float(min(one.count, ENOUGH)) for one in classes])
    roots = torch.cat([one.root * share.sqrt() for one, share in zip(classes, say / say.sum(), strict=True)])
    if len(roots) > roots.shape[1]:
        roots = torch.linalg.qr(roots, mode="r").R  # the same covariance in fewer rows
    ridge = RIDGE * roots.square().sum() + 1e-5
    apart = torch.stack([one.mean for one in classes]) - centre
    inner = roots @ roots.T + ridge * torch.eye(len(roots))
    return (apart - torch.linalg.solve(inner, roots @ apart.T).T @ roots) / ridge  # Woodbury's identity


class Ranker:
    """Shares a group's probability out again among its K classes, which may look alike."""

    def __init__(self, classes: Sequence[Gaussian]) -> None:
        means = torch.stack([one.mean for one in classes])
        counts = torch.tensor([float(one.count) for one in classes])
        centre = means.mean(0)
        weight = _directions(classes, centre)
        products = weight @ (means - centre).T
        leads = (products.diag()[:, None] + products.diag()) / 2 - products
        nearest = leads.fill_diagonal_(torch.inf).amin(1).clamp(min=1e-6)
        # Few examples understate a class's spread, and so overstate the evidence. So the logits are scaled
        # until a typical class leads its nearest neighbour by no more than its examples can vouch for.
        vouched = 2 * (counts.clamp(max=VOUCHING).mean() - 0.9)
        scale = (vouched / nearest.median()).clamp(max=SHARPEST)
        handicap = (HANDICAP / counts).minimum(0.7 * nearest)
        self.weight = scale * weight
        self.bias = scale * (handicap - (weight * (centre + means) / 2).sum(1))
        self.trust_in_rows = 1 - counts.clamp(max=10).mean() / 20

    def share_out(self, probabilities: Tensor, details: Tensor) -> Tensor:
        """(N, K) probabilities, with the same sum for each box."""
        prior = self.trust_in_rows * probabilities.clamp(min=1e-12).log()
        return (details @ self.weight.T + self.bias + prior).softmax(1) * probabilities.sum(1, keepdim=True)


class Gate:
    """Between a class and something that was mistaken for it."""

    def __init__(self, right: Gaussian, wrong: Gaussian) -> None:
        direction = _directions([right, wrong], right.mean)[1]
        # If the two are all but the same, the gate stays open rather than cut the class at random.
        gap = (direction @ (wrong.mean - right.mean)).clamp(min=2)
        self.weight = direction / gap
        self.bias = -self.weight @ right.mean
        self.middle = 0.5 + (HANDICAP / right.count / gap).clamp(max=0.15)

    def position(self, features: Tensor) -> Tensor:
        """0 at the class's mean, and 1 at the mistakes'."""
        return features @ self.weight + self.bias

    def passes(self, features: Tensor) -> Tensor:
        """The share of its probability that each feature keeps."""
        return (STEEPNESS * (self.middle - self.position(features))).sigmoid()


def cosines_from(centre: Tensor, features: Tensor, others: Tensor) -> Tensor:
    """(N, M): the cosine of each feature to each of `others`, as seen from `centre`."""
    return F.normalize(features - centre, dim=1) @ F.normalize(others - centre, dim=1).T
