"""Fitting the rows of a lesson's classes against real and forged features, with every other row frozen."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import torch
from torch import Tensor
from torch.nn import functional as F

from boxgraft.assembly.classifier import logits
from boxgraft.assembly.parts import Graft, Model
from boxgraft.knobs import T
from boxgraft.memory.gaussian import Gaussian
from boxgraft.methods.evidence import UNKNOWN, Evidence
from boxgraft.methods.lookalikes import resemblance
from boxgraft.training.rows import OLD, fit_rows

FORGED, FORGED_BACKGROUND = 150, 2000
RANK = 16


@dataclass(frozen=True)
class Group:
    """Features of one label, which weigh `mass` together."""

    features: Tensor
    label: int
    mass: float


def with_grafts(model: Model, evidence: Evidence, branch: int, generator: torch.Generator) -> Model:
    """`model` with the classes of `evidence` added on `branch`, or refined if it has them."""
    seen = [_seen(model, evidence, label) for label in range(len(evidence.names))]
    means = torch.stack([features.mean for features, _ in seen])
    background = model.base.statistics.background
    others = evidence.others
    centre = background.mean.lerp(others.features.mean(0), T.fg) if len(others) else background.mean

    def unlike(features: Tensor) -> Tensor:
        return resemblance(features, means, centre) < T.sus

    real = others.features[(others.label != UNKNOWN) | unlike(others.features)]
    groups = [Group(real, OLD, T.wn), *_forge_old(model, evidence.names, generator)]
    # What lay unboxed around an earlier lesson's examples may be the very class that is taught now.
    for graft in model.grafts:
        forged = graft.negatives.forge(FORGED, generator)
        groups.append(Group(forged[unlike(forged)], OLD, T.wn if graft.name in evidence.names else T.wold))
    for label, (features, _) in enumerate(seen):
        groups += _forge_new(model, features, label, generator)
    frozen = torch.tensor([name not in evidence.names for name in model.row_names])
    rows = _fit(groups, model.rows[frozen])

    around = Gaussian.of(real if len(real) else background.mean[None], len(evidence.others.image.unique()) + 1, 2 * RANK)
    grafts = dict(model.taught)
    for name, row, (features, details) in zip(evidence.names, rows, seen, strict=True):
        old = grafts.get(name)
        branches = tuple(sorted({branch, *(old.branches if old else ())}))
        grafts[name] = Graft(name, branches, row, features, details, old.negatives.merged(around) if old else around)
    hidden = tuple(name for name in model.hidden if name not in evidence.names)
    return replace(model, grafts=tuple(grafts.values()), hidden=hidden)


def _seen(model: Model, evidence: Evidence, label: int) -> tuple[Gaussian, Gaussian]:
    """The statistics of a class's RoI and detail features, earlier lessons included."""
    own, count = evidence.positives[evidence.positives.label == label], evidence.counts[label]
    features, details = Gaussian.of(own.features, count, RANK), Gaussian.of(own.details, count, T.rank)
    if old := model.taught.get(evidence.names[label]):
        return old.features.merged(features), old.details.merged(details)
    return features, details


def _forge_old(model: Model, names: Sequence[str], generator: torch.Generator) -> list[Group]:
    """Stand-ins for the base's background, and for every class but `names`."""
    statistics = model.base.statistics
    groups = [Group(T.infl*(statistics.background.forge(FORGED_BACKGROUND, generator)-statistics.background.mean)+statistics.background.mean, OLD, T.wb)]
    for label, name in enumerate(model.base.classes):
        if name not in names:
            groups.append(Group(statistics.gaussian(label).forge(FORGED, generator), OLD, T.wo))
    for graft in model.grafts:
        if graft.name not in names:
            forged = statistics.vary(graft.features.forge(FORGED, generator), generator, T.vo)
            groups.append(Group(forged, OLD, T.wp))
    return groups


def _forge_new(model: Model, seen: Gaussian, label: int, generator: torch.Generator) -> list[Group]:
    """A class as it was seen, and as it would be if it varied as the base classes do."""
    statistics = model.base.statistics
    # The mean of a few examples is partly their own quirks, so it is drawn towards the mean of all classes.
    mean = seen.mean.lerp(statistics.means.mean(0), T.sh / seen.count**0.5)
    varied = statistics.vary(mean.expand(FORGED, -1), generator, T.va)
    fr = T.fr * seen.count**-T.top
    mass = T.wp * min(seen.count, 50) ** T.l2n
    return [Group(seen.forge(FORGED, generator), label, mass * (1 - fr)), Group(varied, label, mass * fr)]


def _fit(groups: Sequence[Group], frozen_rows: Tensor) -> Tensor:
    groups = [group for group in groups if len(group.features)]
    sizes = torch.tensor([len(group.features) for group in groups])
    features = F.normalize(torch.cat([group.features for group in groups]), dim=1)
    labels = torch.tensor([group.label for group in groups]).repeat_interleave(sizes)
    weights = (torch.tensor([float(group.mass) for group in groups]) / sizes).repeat_interleave(sizes)
    frozen = logits(features, frozen_rows).logsumexp(1)
    rows = fit_rows(features, labels, weights, frozen, l2=T.l2 * 7000 / float(weights.sum()), iterations=40)
    rows[:, -1] += T.lift
    return rows
