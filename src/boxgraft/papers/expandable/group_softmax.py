"""Fitting the group softmax layer (section 3.2), on real features or on forged ones."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from boxgraft.papers.expandable.base import ImprintedBase
from boxgraft.papers.expandable.classifier import GROUPS, Imprinting
from boxgraft.papers.expandable.presets import Imprint
from boxgraft.papers.expandable.sampling import Seen
from boxgraft.structures.labels import BACKGROUND
from boxgraft.training.assignment import balanced
from boxgraft.training.loop import optimise, seeded
from boxgraft.training.reservoir import Reservoir
from boxgraft.training.schedule import Schedule

IMAGES, ROIS, OBJECT_SHARE = 12, 128, 0.25
"""A batch of the paper's: 32 foregrounds and 96 backgrounds from each image."""
FORGED, KEPT = 200, 30_000
SHIFT = 5.0
"""The unit in which an offset is learned. It may have to cover the whole scale of the cosines."""
CORRECTED = {"none": (), "novel": ("novel",), "base": ("base",), "both": ("base", "novel"), "all": GROUPS}


@dataclass(frozen=True)
class Pool:
    """Features for fitting the layer. A label is the number of a row of the classifier."""

    features: Tensor
    labels: Tensor

    @property
    def classes(self) -> list[int]:
        return self.labels[self.labels >= 0].unique().tolist()


class Collector:
    """Draws a `Pool` from images, in bounded memory."""

    def __init__(self, generator: torch.Generator) -> None:
        self.reservoir = Reservoir(KEPT, generator)

    def add(self, seen: Seen) -> None:
        drawn = balanced(seen.labels, ROIS, OBJECT_SHARE, self.reservoir.generator)
        self.reservoir.add(seen.features[drawn], seen.labels[drawn])

    def pool(self) -> Pool:
        return Pool(*self.reservoir.sample())


def fitted(base: ImprintedBase, real: Sequence[Pool], settings: Imprint, seed: int) -> Imprinting:
    """The base's imprinting with its layer fitted afresh. What `real` lacks of its classes is forged."""
    imprinting = base.imprinting
    free = torch.tensor([group in CORRECTED[settings.correct] for group in GROUPS])
    if not free.any():
        return replace(imprinting, gains=torch.ones(len(GROUPS)), offsets=torch.zeros(len(GROUPS)))
    present = {base.row_names[label] for pool in real for label in pool.classes}
    pools = [*real, *_forged(base, present, seeded(seed, "forge"))]
    features, labels = torch.cat([pool.features for pool in pools]), torch.cat([p.labels for p in pools])
    logits = imprinting.embed(features) @ imprinting.weights(base.weights).T
    chances, group = torch.cat(list(map(_chances, pools))), imprinting.groups(len(base.imprinted))

    # A gain turns the logits about their usual height. Turning about zero, it would do all that an offset
    # does and much faster, and descent would stop long before the best pair.
    pivots = torch.stack([chances @ logits[:, group == each].amax(1) for each in range(len(GROUPS))])
    pivots /= chances.sum()
    layer = nn.ParameterDict({"turn": torch.zeros(len(GROUPS)), "shift": torch.zeros(len(GROUPS))})

    def corrected() -> Imprinting:
        turn, shift = free * layer["turn"], free * layer["shift"]
        return replace(imprinting, gains=1 + turn, offsets=SHIFT * shift - turn * pivots)

    def loss(sample: int, generator: torch.Generator) -> Tensor:
        batch, now = chances.multinomial(IMAGES * ROIS, True, generator=generator), corrected()
        shifted = now.gains[group] * logits[batch] + now.offsets[group]  # equation 6
        return F.cross_entropy(shifted, labels[batch] + 1)  # over equation 7

    schedule = Schedule(settings.steps, 0.01, 1, weight_decay=0, warm_up=0, optimiser="sgd")
    optimise(layer, loss, schedule, seed=seed, title="Fitting the group softmax")
    with torch.no_grad():
        return corrected()


def _chances(pool: Pool) -> Tensor:
    """Every class is as likely as any other, and brings three times as much of its pool's background."""
    _, group, sizes = pool.labels.unique(return_inverse=True, return_counts=True)
    background = max(len(pool.classes), 1) * (1 - OBJECT_SHARE) / OBJECT_SHARE
    return torch.where(pool.labels == BACKGROUND, background, 1.0) / sizes[group]


def _forged(base: ImprintedBase, present: set[str], generator: torch.Generator) -> list[Pool]:
    """Stand-ins for the base's held-out images, and for the images of earlier lessons."""
    statistics, bases = base.native.statistics, len(base.native.classes)

    def pool(objects: Mapping[int, Tensor], background: Tensor) -> Pool:
        parts = {**objects, BACKGROUND: background}
        labels = torch.cat([torch.full((len(part),), label) for label, part in parts.items()])
        return Pool(statistics.settled(torch.cat(list(parts.values()))), labels)

    pools = [
        pool(
            {bases + number: one.features.forge(FORGED, generator)},
            one.negatives.forge(FORGED, generator),
        )
        for number, (name, one) in enumerate(base.imprinted.items())
        if name not in present
    ]
    objects = {
        label: statistics.gaussian(label).forge(FORGED, generator)
        for label, name in enumerate(base.native.classes)
        if name not in present and name not in base.imprinted
    }
    return [*pools, pool(objects, statistics.background.forge(20 * FORGED, generator))] if objects else pools
