"""Fitting the rows of a lesson's classes against real and forged features, with every other row frozen."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import torch
from torch import Tensor

from boxgraft.graft.negatives import resemblance
from boxgraft.graft.samples import RANK, UNKNOWN, Evidence
from boxgraft.inference.classifier import logits
from boxgraft.inference.model import Graft, Model
from boxgraft.statistics.classes import Statistics
from boxgraft.statistics.gaussian import Gaussian
from boxgraft.training.rows import OLD, fit_rows

FORGED, FORGED_BACKGROUND = 150, 2000
"""Features for each class, and for the base's background."""

# The weight of each group of features in the fit, where a class weighs 1.
BASE_BACKGROUND, OWN_NEGATIVES, RETURNING_NEGATIVES, EARLIER_NEGATIVES = 50, 26, 13, 0.7
L2 = 0.012
"""Per unit of that weight. Strong, because a row that fits few examples closely misses their class."""
ALIKE = 0.6
"""An unboxed thing with this `resemblance` to a class may belong to it, and is no negative."""
POOR, ALIKE_IF_POOR = 0.3, 0.8
"""A box of less quality than this is seldom an instance, so it must resemble the class more to be spared."""


@dataclass(frozen=True)
class Group:
    """Features of one label, which weigh `weight` together."""

    features: Tensor
    label: int
    weight: float


def with_grafts(model: Model, evidence: Evidence, branch: int, generator: torch.Generator) -> Model:
    """`model` with the classes of `evidence` added on `branch`, or refined if it has them."""
    names, others = evidence.names, evidence.others
    seen = [_seen(model, evidence, label) for label in range(len(names))]
    means = torch.stack([features.mean for features, _ in seen])
    usual = model.base.statistics.background.mean
    centre = usual.lerp(others.features.mean(0), 0.3) if len(others) else usual

    def unlike(features: Tensor, alike: float | Tensor = ALIKE) -> Tensor:
        return resemblance(features, means, centre) < alike

    alike = torch.where(others.quality < POOR, ALIKE_IF_POOR, ALIKE)
    real = others.features[(others.label != UNKNOWN) | unlike(others.features, alike)]
    groups = [Group(real, OLD, OWN_NEGATIVES), *_forge_old(model, names, unlike, generator)]
    for label, (features, _) in enumerate(seen):
        groups += _forge_new(model, features, label, generator)
    frozen = model.rows[torch.tensor([name not in names for name in model.row_names])]
    rows = _fit(groups, frozen, model.base.statistics)
    # So cautious a fit ranks well but scores low, the more so with few examples.
    rows[:, -1] += torch.tensor([1 + 0.7 / features.count for features, _ in seen])

    around = Gaussian.of(real if len(real) else usual[None], sum(evidence.counts), 2 * RANK)
    grafts = dict(model.taught)
    for name, row, (features, details), frame in zip(names, rows, seen, evidence.frames, strict=True):
        branches, negatives, probe = {branch}, around, None
        if old := grafts.get(name):
            branches, negatives = {branch, *old.branches}, old.negatives.merged(around)
            frame, probe = max(frame, old.frame), old.probe
        grafts[name] = Graft(name, tuple(sorted(branches)), frame, row, features, details, negatives, probe)
    hidden = tuple(name for name in model.hidden if name not in names)
    return replace(model, grafts=tuple(grafts.values()), hidden=hidden)


def _seen(model: Model, evidence: Evidence, label: int) -> tuple[Gaussian, Gaussian]:
    """The statistics of a class's RoI and detail features, earlier lessons included."""
    own, count = evidence.positives[evidence.positives.label == label], evidence.counts[label]
    features, details = Gaussian.of(own.features, count, RANK), Gaussian.of(own.details, count, RANK)
    if old := model.taught.get(evidence.names[label]):
        return old.features.merged(features), old.details.merged(details)
    return features, details


def _forge_old(
    model: Model, names: Sequence[str], unlike: Callable[[Tensor], Tensor], generator: torch.Generator
) -> list[Group]:
    """Stand-ins for every earlier background, and for every class but `names`."""
    statistics = model.base.statistics
    groups = [Group(statistics.background.forge(FORGED_BACKGROUND, generator), OLD, BASE_BACKGROUND)]
    for label, name in enumerate(model.base.classes):
        if name not in names:
            groups.append(Group(statistics.gaussian(label).forge(FORGED, generator), OLD, 1))
    for graft in model.grafts:
        returning = graft.name in names
        if not returning:
            forged = statistics.vary(graft.features.forge(FORGED, generator), generator, 0.7)
            groups.append(Group(forged, OLD, 1))
        # What lay unboxed around an earlier lesson's examples may be the very class that is taught now.
        forged = graft.negatives.forge(FORGED, generator)
        weight = RETURNING_NEGATIVES / len(names) if returning else EARLIER_NEGATIVES
        groups.append(Group(forged[unlike(forged)], OLD, weight))
    return groups


def _forge_new(model: Model, seen: Gaussian, label: int, generator: torch.Generator) -> list[Group]:
    """A class as it was seen, and as it would be if it varied as the base classes do."""
    statistics = model.base.statistics
    # The mean of a few examples is partly their own quirks, so it is drawn towards the mean of all classes.
    mean = seen.mean.lerp(statistics.means.mean(0), 0.4 / seen.count**0.5)
    varied = statistics.vary(replace(seen, mean=mean).forge(FORGED, generator), generator)
    return [Group(seen.forge(FORGED, generator), label, 0.2), Group(varied, label, 0.8)]


def _fit(groups: Sequence[Group], frozen_rows: Tensor, statistics: Statistics) -> Tensor:
    groups = [group for group in groups if len(group.features)]
    sizes = torch.tensor([len(group.features) for group in groups])
    features = statistics.settled(torch.cat([group.features for group in groups]))
    labels = torch.tensor([group.label for group in groups]).repeat_interleave(sizes)
    weights = (torch.tensor([float(group.weight) for group in groups]) / sizes).repeat_interleave(sizes)
    frozen = logits(features, frozen_rows).logsumexp(1)
    return fit_rows(features, labels, weights, frozen, l2=L2 / float(weights.sum()), iterations=40)
