"""Extending a model's memory to what fine-tuning has just taught it, so that it can learn again."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from typing import cast

import torch
from torch import Tensor

from boxgraft.devices import device
from boxgraft.graft.support import SupportSet
from boxgraft.papers.defrcn.base import RcnnBase
from boxgraft.papers.defrcn.networks import Network
from boxgraft.papers.defrcn.recording import LENGTH, record, rows_of
from boxgraft.papers.defrcn.views import RcnnView
from boxgraft.papers.niff.presets import Finetuning
from boxgraft.statistics.classes import Statistics
from boxgraft.statistics.importance import Measure, added
from boxgraft.statistics.profiles import Profile
from boxgraft.statistics.watchers import DataWatcher, Moments
from boxgraft.training.loop import seeded

FORGED = 1000


def remembered(
    rcnn: RcnnBase,
    network: Network,
    classes: Sequence[str],
    support: SupportSet,
    settings: Finetuning,
    seed: int,
) -> RcnnBase:
    """`rcnn` on the fine-tuned `network`. The lesson's images are recorded as the base's were."""
    old = rcnn.statistics
    images = [image.select([name in support.counts for name in image.names]) for image in support.images]
    seen = record(
        network, images, classes, settings.loss, cast(list[Measure], list(rcnn.importance)), 200, seed
    )
    unit = 1 / LENGTH if network.design.cosine else rcnn.unit

    # The softmax has grown, so what its watchers would now see of the old classes is worked out anew.
    before = {place: profile.moments(old.counts) for place, profile in rcnn.profiles.items()}
    before |= _at_the_softmax(network, old, rcnn.unit, seeded(seed, "remember"))
    profiles = {place: Profile.of(_joined(before[place], seen.watchers[place])) for place in before}

    means = [
        Moments(n, unit * mean.double(), mean.double() * 0)
        for n, mean in zip(old.counts, old.means, strict=True)
    ]
    features = _joined(means, seen.recorder.by_class)
    statistics = replace(
        old,
        counts=tuple(one.count for one in features),
        means=torch.stack([one.mean for one in features]).float() / unit,
        fixed_length=LENGTH if network.design.cosine else None,
    )
    tuned = (*rcnn.tuned, *classes[len(old.counts) :])
    return replace(
        rcnn,
        classes=tuple(classes),
        rows=rows_of(network, unit),
        statistics=statistics,
        network=network,
        unit=unit,
        profiles=profiles,
        importance={
            measure: added({name: values[name] for name in network.weights}, seen.importance[measure])
            for measure, values in rcnn.importance.items()
        },
        tuned=tuned,
        prototypes=rcnn.prototypes | (_prototypes(rcnn, support, tuned) if settings.calibrate else {}),
        teacher=(rcnn.teacher or rcnn.network) if settings.ensemble else None,
    )


def _joined(old: Sequence[Moments], lesson: DataWatcher) -> list[Moments]:
    """Each class's moments, from before the lesson and in it."""
    both = DataWatcher()
    both.classes = dict(enumerate(old))
    both.absorb(lesson)
    return [both.classes[label] for label in range(max(both.classes) + 1)]


def _at_the_softmax(
    network: Network, statistics: Statistics, unit: float, generator: torch.Generator
) -> dict[str, list[Moments]]:
    found = defaultdict(list)
    for label, count in enumerate(statistics.counts):
        features = unit * statistics.gaussian(label).forge(FORGED, generator)
        for place, values in network.module.head.outputs(features.to(device())).items():
            found[place].append(replace(Moments.of(values.cpu()), count=count))
    return found


def _prototypes(rcnn: RcnnBase, support: SupportSet, novel: Sequence[str]) -> dict[str, Tensor]:
    """Each novel class's mean example, as the calibration block sees it. An earlier one weighs as much."""
    examples = defaultdict(list)
    for image in (image.without_ignored() for image in support.images):
        features = RcnnView(rcnn.network, rcnn.unit, image).seen_by(rcnn.calibrator, torch.tensor(image.xyxy))
        for name, feature in zip(image.names, features, strict=True):
            examples[name].append(feature)
    means = {name: torch.stack(examples[name]).mean(0) for name in support.counts if name in novel}
    return {name: (mean + rcnn.prototypes.get(name, mean)) / 2 for name, mean in means.items()}
