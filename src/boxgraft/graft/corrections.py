"""Learning what a class is not: from boxes that are marked wrong, and from pictures that hold nothing."""

from collections.abc import Collection, Sequence
from dataclasses import replace

import torch
from torch import Tensor

from boxgraft.data import LabelledImage
from boxgraft.heads.discriminant import Negatives
from boxgraft.inference.base import NativeBase
from boxgraft.inference.domain import Domain
from boxgraft.inference.model import Correction, Model
from boxgraft.inference.pipeline import Pipeline
from boxgraft.progress import track
from boxgraft.statistics.classes import Statistics
from boxgraft.statistics.gaussian import Cluster, Gaussian
from boxgraft.training.prime_sampling import PrimeSampler

NEARLY_SHOWN = 0.35
"""A box that scores this much is worth correcting, since its like may well pass the threshold."""
AROUND_WRONG = 8
TOGETHER = 0.8
"""The likeness from which two wrong boxes are one mistake. A mean of unlike ones would resemble neither."""


def false_alarms(model: Model, empty: Sequence[LabelledImage], names: Collection[str]) -> list[LabelledImage]:
    """Pictures with nothing in them, boxed with what the model takes for one of `names`."""
    if not (empty and names):  # a pipeline solves every head as it is built
        return []
    pipeline, boxed = Pipeline(model), []
    for image in track(empty, "Checking empty pictures"):
        found = pipeline.detect(image, NEARLY_SHOWN, names).inside(image.width, image.height)
        boxed.append(image.with_boxes(found.xyxy, found.names))
    return boxed


def with_corrections(model: Model, wrong: Sequence[LabelledImage], generator: torch.Generator) -> Model:
    """Every box of `wrong` has one of the model's names, and is not that."""
    base, domains, corrections = model.base.native, list(model.domains), list(model.corrections)
    for image in track([image for image in wrong if image.names], "Learning corrections"):
        views = base.views(image)
        for name, box in zip(image.names, torch.tensor(image.xyxy)[:, None], strict=True):
            boxes = PrimeSampler().around(box, [AROUND_WRONG], (image.width, image.height), generator)
            if name in model.base.classes:
                seen = Gaussian.of(views.at(base.scale, None).features(boxes), 1, 0)
                means = [one.wrong.mean if one.name == name else None for one in corrections]
                if (place := _twin(seen.mean, means, base.statistics)) is not None:
                    seen = corrections.pop(place).wrong.merged(seen)
                corrections.append(Correction(name, seen))
            for number, domain in enumerate(domains):
                if name in domain.classes:
                    view = views.at(domain.scale, domain.adapter)
                    cluster = Cluster.of(view.features(boxes), view.details(boxes), 1, 0)
                    domains[number] = _corrected(domain, name, cluster, base.statistics)
    return replace(model, domains=tuple(domains), corrections=tuple(corrections))


def _corrected(domain: Domain, name: str, wrong: Cluster, statistics: Statistics) -> Domain:
    negatives = list(domain.negatives)
    means = [one.cluster.features.mean if one.marked and name in one.names else None for one in negatives]
    if (place := _twin(wrong.features.mean, means, statistics)) is not None:
        wrong = negatives.pop(place).cluster + wrong
    return replace(domain, negatives=(*negatives, Negatives((name,), wrong, marked=True)))


def _twin(mean: Tensor, others: Sequence[Tensor | None], statistics: Statistics) -> int | None:
    """The place of the first of `others` that is the same mistake."""
    alike = (one is not None and statistics.likeness(mean[None], one[None]) > TOGETHER for one in others)
    return next((place for place, same in enumerate(alike) if same), None)


def overruled(home: Domain, lesson: Domain, base: NativeBase) -> Domain:
    """`home` without the corrections that stand against a lesson's examples: the latest word holds."""

    def holds(one: Negatives) -> bool:
        if not (one.marked and (name := one.names[0]) in lesson.classes):
            return True
        examples, label = lesson.classes[name].examples, list(home.classes).index(name)
        around = tuple(each for each in home.negatives if not each.marked)
        heads = (replace(home, negatives=negatives).head(base) for negatives in (around, (*around, one)))
        before, after = (
            head(examples.features.mean[None], examples.details.mean[None])[0, label] for head in heads
        )
        return bool(after >= before / 2)

    return replace(home, negatives=tuple(filter(holds, home.negatives)))
