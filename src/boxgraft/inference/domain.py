"""Taught classes that belong together, and the one pass of the backbone that finds them."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache
from itertools import product

import torch
from torch import Tensor

from boxgraft.backbones.adapter import Adapter
from boxgraft.defaults import THRESHOLD
from boxgraft.heads.discriminant import ClassStatistics, Head, HeadSettings, Negatives
from boxgraft.heads.proposer import Proposer
from boxgraft.inference import wide_scenes
from boxgraft.inference.base import NativeBase
from boxgraft.runtime.views import TokenView, View, Views
from boxgraft.structures import ops
from boxgraft.structures.lengths import perhaps, whole
from boxgraft.structures.results import Result

RELATED = 0.6
"""The `likeness` from which classes share a domain."""
CLOSE_UP = 8
"""Patches across, on the base's scale. A finer domain seeks such objects there too, to see them whole."""
FAMILIAR = (0.25, 0.45)
"""To the frozen backbone, a box lies some share of the way from background to a class. Between these two
shares, a class with a `frozen_mean` goes from ignoring it to trusting its own head."""
IN_SIGHT = 0.35
"""Such classes are not sought in a picture whose patches all have a lower share. Pictures of tiny objects
come nearest to it, with 0.4 to 0.5."""


@dataclass(frozen=True)
class TaughtClass(ClassStatistics):
    """The statistics that stand in for a class's images."""

    boxes: int
    """Its examples. `examples.count` is less, since n boxes in one image count as the root of n."""
    proposers: tuple[int, ...]
    """The places in its domain of those that it relies on. A proposer goes when no class does."""
    frame: int
    """The pixels in one of its example images, if it is small in them; else 0."""
    pivot: float
    """The raw score that is reported as the default threshold."""
    frozen_mean: Tensor | None = None
    """Its mean RoI feature on the base's own pass, if its boxes must be checked there."""

    @property
    def look(self) -> Tensor:
        """Its mean RoI feature in the frozen backbone."""
        return self.examples.features.mean if self.frozen_mean is None else self.frozen_mean

    def __add__(self, other: TaughtClass) -> TaughtClass:
        both = zip(self.views, other.views, strict=False)
        share = other.examples.count / (self.examples.count + other.examples.count)
        return TaughtClass(
            self.examples + other.examples,
            tuple(old + new for old, new in both) or self.views or other.views,
            self.boxes + other.boxes,
            tuple(sorted({*self.proposers, *other.proposers})),
            max(self.frame, other.frame),
            self.pivot + share * (other.pivot - self.pivot),
            None if self.frozen_mean is None else self.look.lerp(other.look, share),
        )


@dataclass(frozen=True)
class Domain:
    scale: int
    """Patches to an image. On a `defrcn` base, it is that of the base."""
    adapter: Adapter | None
    proposers: tuple[Proposer | None, ...]
    """Each serves all the classes. There are several if later examples needed another."""
    classes: dict[str, TaughtClass]
    negatives: tuple[Negatives, ...]
    settings: HeadSettings
    close_ups: bool = True
    """Whether large objects are sought on the base's scale too, if that is coarser."""

    def __add__(self, other: Domain) -> Domain:
        """The classes of both, which must be on one pass."""
        proposers = [*self.proposers]
        proposers += [one for one in other.proposers if not any(_same(one, mine) for mine in proposers)]
        place = [next(n for n, one in enumerate(proposers) if _same(one, own)) for own in other.proposers]
        classes = dict(self.classes)
        for name, new in other.classes.items():
            new = replace(new, proposers=tuple(place[number] for number in new.proposers))
            classes[name] = classes[name] + new if name in classes else new
        negatives = _pooled([*self.negatives, *other.negatives])
        settings = replace(self.settings, floor=min(self.settings.floor, other.settings.floor))
        return replace(
            self, proposers=tuple(proposers), classes=classes, negatives=negatives, settings=settings
        )

    def without(self, names: set[str]) -> Domain:
        classes = {name: one for name, one in self.classes.items() if name not in names}
        used = sorted({number for one in classes.values() for number in one.proposers})
        left = (replace(one, names=tuple(n for n in one.names if n not in names)) for one in self.negatives)
        return replace(
            self,
            proposers=tuple(self.proposers[number] for number in used),
            classes={
                name: replace(one, proposers=tuple(map(used.index, one.proposers)))
                for name, one in classes.items()
            },
            negatives=tuple(one for one in left if one.names),
        )

    def renamed(self, names: Mapping[str, str]) -> Domain:
        """Classes that come to share a name become one."""
        classes: dict[str, TaughtClass] = {}
        for old, one in self.classes.items():
            new = names.get(old, old)
            classes[new] = classes[new] + one if new in classes else one
        negatives = tuple(
            replace(one, names=tuple(dict.fromkeys(names.get(name, name) for name in one.names)))
            for one in self.negatives
        )
        return replace(self, classes=classes, negatives=negatives)

    def head(self, base: NativeBase) -> Head:
        """A base class that was given more examples is no rival of itself."""
        rivals = base.statistics.means[torch.tensor([name not in self.classes for name in base.classes])]
        return Head(self.classes, self.negatives, base.statistics, rivals, self.settings)

    def likeness(self, base: NativeBase, means: Mapping[str, Tensor]) -> float:
        """How related these classes are to its own: the mean cosine of each frozen feature to the nearest.

        It counts double for a class that it has by name, whose few examples may differ much.
        """
        own = torch.stack([one.look for one in self.classes.values()])
        nearest = base.statistics.likeness(torch.stack(list(means.values())), own).amax(1).clamp(min=0)
        return float((nearest * torch.tensor([1 + (name in self.classes) for name in means])).mean())


def _same(one: Proposer | None, other: Proposer | None) -> bool:
    if one is None or other is None or one is other:
        return one is other
    return all(map(torch.equal, one.parameters(), other.parameters(), strict=True))


def _pooled(negatives: list[Negatives]) -> tuple[Negatives, ...]:
    """The surroundings of the same classes add up. Corrections stay apart, since they may be unlike."""
    pooled: dict[object, Negatives] = {}
    for number, one in enumerate(negatives):
        key = number if one.marked else frozenset(one.names)
        pooled[key] = replace(one, cluster=pooled[key].cluster + one.cluster) if key in pooled else one
    return tuple(pooled.values())


def calibrated(scores: Tensor, pivots: Tensor) -> Tensor:
    """Scores with their odds scaled, so that a pivot becomes the default threshold and 0 and 1 stay."""
    raised = scores * THRESHOLD * (1 - pivots)
    return raised / (raised + (1 - scores) * (1 - THRESHOLD) * pivots)


Regions = Callable[[int, Adapter | None, Proposer | None, bool], tuple[Tensor, Tensor, Tensor, Tensor]]
"""A scale, an adapter, a proposer and whether only close-ups are wanted, to boxes, their quality and both
their features."""


def regions_of(views: Views, domains: Sequence[DomainDetector], threshold: Tensor) -> Regions:
    """Domains that share a proposer share its work. Boxes that can't reach the threshold may be left out."""
    pivot = min(
        (one.pivot for domain in domains for one in domain.domain.classes.values()), default=THRESHOLD
    )
    least = calibrated(threshold, torch.tensor(1 - pivot))  # the inverse, since the default is a half

    @cache
    def regions(
        scale: int, adapter: Adapter | None, proposer: Proposer | None, close_ups: bool
    ) -> tuple[Tensor, Tensor, Tensor, Tensor]:
        view = views.at(scale, adapter)
        proposals = view.propose(proposer, least * least)
        boxes, quality = proposals.boxes, proposals.quality
        if close_ups:
            [large] = (ops.area(boxes * view.patches_per_pixel) > CLOSE_UP**2).nonzero().unbind(1)
            boxes, quality = boxes[large], quality[large]
        return view.regressed(boxes), quality, view.features(boxes), view.details(boxes)

    return regions


class DomainDetector:
    """A domain, with its head solved."""

    def __init__(self, domain: Domain, base: NativeBase) -> None:
        self.domain, self.base_scale, self.head = domain, base.scale, domain.head(base)
        self.pivots = torch.tensor([one.pivot for one in domain.classes.values()])
        self.frame = max(one.frame for one in domain.classes.values())
        self.background = base.statistics.background.mean
        ways = torch.stack([one.look for one in domain.classes.values()]) - self.background
        self.ways = ways / ways.square().sum(1, keepdim=True)
        self.unchecked = torch.tensor([float(one.frozen_mean is None) for one in domain.classes.values()])
        self.checks, self.checks_all = not self.unchecked.all(), not self.unchecked.any()

    def detect(self, views: Views, regions: Regions, threshold: Tensor) -> Result:
        """Boxes that are not yet merged."""
        domain, in_sight = self.domain, self._in_sight(views)
        passes = [(scale, self.base_scale, scale < domain.scale, in_sight) for scale in self.scales()]
        if self.frame:
            wide, needed = self._wide(views, in_sight)
            scale = whole(wide.where(needed, wide_scenes.IDLE))
            passes.append((scale, scale, False, needed))
        parts = []
        for (scale, frozen_scale, close_ups, needed), proposer in product(passes, domain.proposers):
            if perhaps(needed):
                found = regions(scale, domain.adapter, proposer, close_ups)
                [kept] = (needed & (found[1] >= 0)).nonzero().unbind(1)
                boxes, quality, features, details = (one[kept] for one in found)
                probabilities = self.head(features, details)
                if self.checks:
                    probabilities = probabilities * self._familiarity(views.at(frozen_scale, None), boxes)
                parts.append(
                    Result.over(threshold, boxes, probabilities, self.scores(probabilities, quality))
                )
        return Result.join(parts) if parts else Result.empty(len(domain.classes))

    def scores(self, probabilities: Tensor, quality: Tensor) -> Tensor:
        """A box has the pivot of its likeliest class, or a class with a low one would take the others'."""
        pivots = self.pivots[probabilities.argmax(1)][:, None]
        return calibrated((probabilities * quality[:, None]).sqrt().clamp(max=1), pivots)

    def scales(self) -> list[int]:
        """Its own, and the base's for close-ups."""
        own = self.domain.scale
        return sorted({own, min(own, self.base_scale) if self.domain.close_ups else own})

    def _share(self, frozen_features: Tensor) -> Tensor:
        """(N, 1): how far each lies on the way from background to any of the classes."""
        return ((frozen_features - self.background) @ self.ways.T).max(1, keepdim=True).values

    def _familiarity(self, frozen: View, boxes: Tensor) -> Tensor:
        """(N, K), from 0 to 1: how far the boxes look like any of the classes to the frozen backbone."""
        low, high = FAMILIAR
        return (
            ((self._share(frozen.features(boxes)) - low) / (high - low)).clamp(0, 1).maximum(self.unchecked)
        )

    def _in_sight(self, views: Views) -> Tensor:
        """Whether the picture may hold any class."""
        if not self.checks_all:
            return torch.tensor(True)
        frozen = views.at(self.base_scale, None)
        assert isinstance(frozen, TokenView)
        return self._share(frozen.patch_features.flatten(0, 1)).flatten().amax(0) >= IN_SIGHT

    def _wide(self, views: Views, in_sight: Tensor) -> tuple[Tensor, Tensor]:
        """The scale for a wide scene, and whether this image needs a pass at it."""
        scale, possible = wide_scenes.wide_scale(self.domain.scale, self.frame, views.pixels)
        doubtful, cheap = possible & (scale > wide_scenes.CHEAP), possible & (scale <= wide_scenes.CHEAP)
        if not perhaps(doubtful):
            return scale, cheap & in_sight
        own = views.at(self.domain.scale, self.domain.adapter)
        assert isinstance(own, TokenView)
        likeness = self.head.inside(own.patch_features.flatten(0, 1)).unflatten(0, own.raw.shape[:2])
        where = whole(scale.where(doubtful, wide_scenes.IDLE)), wide_scenes.likeliest(likeness)

        def glimpse(through: View) -> TokenView:
            assert isinstance(through, TokenView) and through.glimpse
            raw = through.glimpse(*where)
            return TokenView(raw, (raw.shape[1], raw.shape[0]))

        view, scores = glimpse(own), [torch.zeros(1)]
        frozen = glimpse(views.at(self.base_scale, None)) if self.checks else None
        for proposer in self.domain.proposers:
            found = view.propose(proposer)
            probabilities = self.head(view.features(found.boxes), view.details(found.boxes))
            if frozen:
                probabilities = probabilities * self._familiarity(frozen, found.boxes)
            scores.append(self.scores(probabilities, found.quality).flatten())
        return scale, (cheap & in_sight) | (doubtful & (torch.cat(scores).amax(0) >= wide_scenes.PROMISING))
