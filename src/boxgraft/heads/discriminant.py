"""A domain's head: cosines to class means in whitened space, solved in closed form from statistics.

Old and new classes are measured alike, by their means, so neither outshouts the other. The head answers two
questions. The RoI feature, of which the base has statistics too, says whether a box holds any of the
domain's classes. The detail feature then says which, or that it is like their negatives.

Shapes: N boxes; K classes; M means, those of the classes first, then their other views, then the negatives.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Annotated

import torch
from msgspec import Meta
from torch import Tensor
from torch.nn import functional as F

from boxgraft.statistics.classes import Statistics
from boxgraft.statistics.gaussian import Cluster, Gaussian, main_directions

MOST_AXES = 640
"""That whitening shrinks, so that a box costs no more among a thousand classes than among forty."""

Positive = Annotated[float, Meta(gt=0, le=1e6)]
Amount = Annotated[float, Meta(ge=0, le=1e6)]


@dataclass(frozen=True)
class HeadSettings:
    roi_scale: Positive = 15
    detail_scale: Amount = 10
    """These two turn cosines into logits."""
    roi_share: Amount = 0.4
    """Of the RoI feature's logit, in the choice among the domain's classes."""
    roi_ridge: Positive = 0.3
    """The variance that is added in every direction, as a share of the mean variance."""
    detail_ridge: Positive = 3e-4
    """The same, as a share of the total variance."""
    own_spread: Amount = 0.3
    """How much the classes' own covariance counts beside the base's, in whitening the RoI feature."""
    floor: Amount = 0.2
    """The cosine of whatever is like nothing that the model knows. A lesson may raise it."""
    noise: Amount = 0.5
    """The squared length of an example's own quirks, against that of its class's true mean."""
    negative_bias: float = 1.0
    """The logit by which negatives are commoner than a class."""
    view_bias: float = -3.0
    """The logit by which a turned view is rarer than the one that was taught."""
    correction_scale: Positive = 20
    """The logits between a class's mean and that of its mistakes."""


@dataclass(frozen=True)
class ClassStatistics:
    examples: Cluster
    views: tuple[Cluster, ...]
    """The same examples, turned."""


@dataclass(frozen=True)
class Negatives:
    """Things that are none of these classes. They have no say on any other, whose instances they may hold."""

    names: tuple[str, ...]
    cluster: Cluster
    marked: bool
    """Whether the user said so. If not, they lay unboxed beside the examples."""


class Head:
    def __init__(
        self,
        classes: Mapping[str, ClassStatistics],
        negatives: Sequence[Negatives],
        base: Statistics,
        rivals: Tensor,
        settings: HeadSettings,
    ) -> None:
        """`rivals` has the mean RoI feature of each base class."""
        own = [one.examples for one in classes.values()]
        views = [(label, view) for label, one in enumerate(classes.values()) for view in one.views]
        around, marked = ([one for one in negatives if one.marked == kind] for kind in (False, True))
        clusters = [*own, *(view for _, view in views), *(one.cluster for one in [*around, *marked])]
        self.settings, self.shown, self.competing = (
            settings,
            len(own) + len(views),
            len(clusters) - len(marked),
        )

        def opposed(some: Sequence[Negatives]) -> Tensor:
            return torch.tensor([name in one.names for one in some for name in classes]).view(-1, len(own))

        self.owners = F.one_hot(torch.tensor([*range(len(own)), *(label for label, _ in views)])).float()
        self.opposed = torch.cat([torch.ones_like(self.owners), opposed(around).float()])
        """(M, K): the means that each class competes with."""
        self.rarity = torch.tensor([0.0] * len(own) + [settings.view_bias] * len(views))

        # A mean of few examples is partly noise, which would lower its cosine to every new one.
        counts = torch.tensor([float(one.count) for one in clusters])
        gains = F.pad((1 + settings.noise / counts).sqrt(), (0, len(rivals)), value=1)
        features, details = (
            torch.stack([one.features.mean for one in clusters]),
            torch.stack([one.details.mean for one in clusters]),
        )
        self.roi = _roi_cosines(
            torch.cat([features, rivals]), settings.roi_scale * gains, own, base, settings
        )
        usual = float(counts[: len(own)].mean())
        spreads = [one.details for one in own], [one.cluster.details for one in around]
        self.whitening = Whitening.of(*spreads, settings.detail_ridge)
        self.directions = settings.detail_scale * usual / (usual + 1) * self.whitening(details)

        self.means = len(clusters)
        self.corrected, self.margins = opposed(marked).nonzero()[:, 1], None
        if marked:
            self.margins = self._margins(opposed(marked), self._logits(self.roi(features), details))

    def __call__(self, features: Tensor, details: Tensor) -> Tensor:
        """(N, K) probabilities."""
        coarse = self.roi(features)
        logits = self._logits(coarse, details)
        bias = F.pad(self.rarity, (0, self.competing - self.shown), value=self.settings.negative_bias)
        shares = (logits[:, : self.competing] + bias).softmax(1)
        shares = (shares[:, : self.shown] @ self.owners) / (shares @ self.opposed).clamp(min=1e-20)
        probabilities = self._inside(coarse) * shares
        if self.margins is None:
            return probabilities
        corrected = F.one_hot(self.corrected, self.owners.shape[1]).float()
        return probabilities * (F.logsigmoid(logits @ self.margins[:-1] + self.margins[-1]) @ corrected).exp()

    def inside(self, features: Tensor) -> Tensor:
        """(N,): the probability that a box holds any of the classes, by its RoI feature alone."""
        return self._inside(self.roi(features))[:, 0]

    def likeness(self, features: Tensor) -> Tensor:
        """(N,): the cosine to the nearest class, on the scale of `HeadSettings.floor`."""
        return self.roi(features)[:, : self.owners.shape[1]].amax(1) / self.settings.roi_scale

    def _inside(self, coarse: Tensor) -> Tensor:
        others = torch.cat([coarse[:, self.shown : self.competing], coarse[:, self.means :]], 1)
        others = F.pad(others, (0, 1), value=self.settings.roi_scale * self.settings.floor)
        odds = torch.cat([coarse[:, : self.shown] + self.rarity, others], 1).softmax(1)
        return odds[:, : self.shown].sum(1, keepdim=True)

    def _logits(self, coarse: Tensor, details: Tensor) -> Tensor:
        return self.whitening(details) @ self.directions.T + self.settings.roi_share * coarse[:, : self.means]

    def _margins(self, opposed: Tensor, at_means: Tensor) -> Tensor:
        """(M + 1, pairs), the bias last: how far a box lies on a class's side of each of its mistakes.

        A mistake may be far more like its class than any other class is, so each pair has a scale of its own.
        """
        wrong, right = opposed.nonzero().unbind(1)
        wrong = wrong + self.competing
        contrasts = (F.one_hot(right, self.means) - F.one_hot(wrong, self.means)).float()
        at_right, at_wrong = ((at_means[ends] * contrasts).sum(1) for ends in (right, wrong))
        scale = self.settings.correction_scale / (at_right - at_wrong).clamp(min=1e-2)
        return scale * torch.cat([contrasts.T, -(at_right + at_wrong)[None] / 2])


Cosines = Callable[[Tensor], Tensor]


def _roi_cosines(
    means: Tensor, gains: Tensor, classes: Sequence[Cluster], base: Statistics, settings: HeadSettings
) -> Cosines:
    """A few examples can't show how a class varies, so it is taken to vary as the base classes do."""
    roots = torch.cat([one.features.root for one in classes])
    covariance = base.within.T @ base.within + settings.own_spread * roots.T @ roots / len(classes)
    ridge = settings.roi_ridge * covariance.diag().mean() + 1e-6
    whitening = torch.linalg.cholesky(covariance + ridge * torch.eye(len(covariance))).inverse().T
    centre = base.means.mean(0).lerp(base.background.mean, 0.3)
    directions = gains[:, None] / base.contrast * F.normalize((means - centre) @ whitening)
    return lambda features: F.normalize((features - centre) @ whitening) @ directions.T


@dataclass(frozen=True)
class Whitening:
    """Of the detail feature. It shrinks the few directions in which boxes of one kind vary."""

    centre: Tensor
    axes: Tensor
    """(R, D), orthonormal."""
    cuts: Tensor
    """(R,): the share of its length that each loses."""

    @staticmethod
    def of(classes: Sequence[Gaussian], surroundings: Sequence[Gaussian], ridge: float) -> Whitening:
        """The classes and their surroundings each have half the say in the centre and the covariance."""
        groups = [group for group in (classes, surroundings) if group]
        parts = [(one, 1 / len(group) / len(groups)) for group in groups for one in group]
        centre = torch.stack([share * one.mean for one, share in parts]).sum(0)
        roots = torch.cat([share**0.5 * one.root for one, share in parts])
        directions = main_directions(roots, MOST_AXES, exact=True)
        variances, floor = directions.square().sum(1), ridge * roots.square().sum() + 1e-5
        # A lone class would lie at the centre.
        return Whitening(
            centre * (len(parts) > 1), F.normalize(directions), 1 - (floor / (floor + variances)).sqrt()
        )

    def __call__(self, details: Tensor) -> Tensor:
        """At unit length."""
        centred = details - self.centre
        return F.normalize(centred - (centred @ self.axes.T * self.cuts) @ self.axes)
