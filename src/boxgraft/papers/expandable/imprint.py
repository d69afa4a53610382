"""One learning step: each class's weight is its mean embedding, and the background's follows them all."""

from collections.abc import Callable, Mapping
from dataclasses import replace

import torch
from torch import Tensor
from torch.nn import functional as F

from boxgraft.errors import BoxgraftError
from boxgraft.graft.support import SupportSet
from boxgraft.inference.model import Branch, Graft, Lesson, Model
from boxgraft.papers.defrcn.design import COSINE_SCALE
from boxgraft.papers.expandable.classifier import GROUPS, Imprinting
from boxgraft.papers.expandable.group_softmax import Collector, fitted
from boxgraft.papers.expandable.presets import Imprint
from boxgraft.papers.expandable.sampling import Impression, Seen, impressions
from boxgraft.progress import track
from boxgraft.text import some
from boxgraft.training.loop import seeded

SCALE_OF_MEANS = 10.0
"""Class means were not trained to be weights. Any sharper, they are overconfident, and the group softmax
layer spends its one gain on that."""


def imprint(model: Model, support: SupportSet, settings: Imprint, seed: int) -> Model:
    if model.rcnn and not model.rcnn.network.design.cosine:
        raise BoxgraftError(
            "imprinting needs a base with a cosine classifier: use --method graft, or give this base one "
            "with `train DATA --arch defrcn --preset expandable-cpu --start MODEL`"
        )
    if model.grafts and not model.imprinting:
        raise BoxgraftError(
            f"this model has grafts ({some(list(model.taught))}), which imprinting would spoil by replacing "
            "the base's rows: use --method graft, or forget them first"
        )
    if model.base.general and not model.imprinting:
        # The paper counts on proposals that are free of class. The base classes' own shun all other objects.
        model = replace(
            model, branches=(*model.branches, Branch(model.branches[0].patches, model.base.general))
        )
    imprinting = model.imprinting or cosine_classifier(model)
    names = list(dict.fromkeys([*model.taught, *support.counts]))
    label_of = {name: len(model.base.classes) + names.index(name) for name in support.counts}
    lesson, held_out = Collector(seeded(seed, "lesson")), Collector(seeded(seed, "held out"))

    grafts, proxies = dict(model.taught), dict(imprinting.proxies)
    found = _impressions(model, imprinting, support, label_of, settings, seed, lesson.add)
    for name in support.counts:
        new = found[name]
        if old := grafts.get(name):
            proxy = proxies.get(name, new.background)
            new = Impression(old.row[:-1], proxy, old.features, old.details, old.negatives).merged(new)
        row = F.pad(new.foreground, (0, 1))
        grafts[name] = Graft(
            name, (len(model.branches) - 1,), 0, row, new.features, new.details, new.negatives
        )
        if settings.fusion:
            proxies[name] = new.background

    base_label_of = {name: label for label, name in enumerate(model.base.classes) if name not in grafts}
    for image in track(support.base_images, "Reading held-out images"):
        held_out.add(Seen.of(model, image, base_label_of))
    pools = [lesson.pool(), *([held_out.pool()] if support.base_images else [])]

    steps = 0 if settings.correct == "none" else settings.steps
    record = Lesson("imprint", support.counts, len(support.images), model.branches[0].patches, steps)
    model = replace(
        model,
        grafts=tuple(grafts.values()),
        imprinting=replace(imprinting, proxies=proxies),
        hidden=tuple(name for name in model.hidden if name not in support.counts),
        lessons=(*model.lessons, record),
    )
    return replace(model, imprinting=fitted(model, pools, settings, seed))


def cosine_classifier(model: Model) -> Imprinting:
    """The base alone: the weights that a cosine head was trained to, or else the centred class means."""
    statistics = model.base.statistics
    if model.rcnn and model.rcnn.network.design.cosine:
        weights = model.rcnn.network.weights["head.classifier.weight"]
        centre, scale = torch.zeros(weights.shape[1]), COSINE_SCALE
    else:
        means = torch.cat([statistics.background.mean[None], statistics.means])
        centre, scale = means.mean(0), SCALE_OF_MEANS
        weights = means - centre
    return Imprinting(
        centre, scale, F.normalize(weights), {}, torch.ones(len(GROUPS)), torch.zeros(len(GROUPS))
    )


def starting_rows(model: Model, support: SupportSet, cosine: bool, seed: int) -> dict[str, Tensor]:
    """A `defrcn` classifier with imprinted rows for the new classes, for fine-tuning to start from."""
    assert model.rcnn
    weights, imprinting = model.rcnn.network.weights, cosine_classifier(model)
    label_of = {name: label for label, name in enumerate(support.counts)}
    found = _impressions(model, imprinting, support, label_of, Imprint(), seed, lambda seen: None)
    old = weights["head.classifier.weight"]
    new = [found[name].foreground[None] for name in support.counts if name not in model.base.classes]
    rows = F.normalize(torch.cat([old[:0], *new])) * old[1:].norm(dim=1).mean()
    start = {"head.classifier.weight": torch.cat([old, rows])}
    if not cosine:  # at the centre of all features, a new class's logit is the mean of the old classes'
        bias, centre = weights["head.classifier.bias"], model.rcnn.unit * imprinting.centre
        start["head.classifier.bias"] = torch.cat(
            [bias, (old[1:] @ centre + bias[1:]).mean() - rows @ centre]
        )
    return start


def _impressions(
    model: Model,
    imprinting: Imprinting,
    support: SupportSet,
    label_of: Mapping[str, int],
    settings: Imprint,
    seed: int,
    show: Callable[[Seen], object],
) -> dict[str, Impression]:
    found: dict[str, Impression] = {}
    for index, image in enumerate(track(support.images, "Imprinting")):
        show(seen := Seen.of(model, image, label_of))
        examples = image.select([name in label_of for name in image.names]).without_ignored()
        for name, new in impressions(
            model, imprinting, seen, examples, settings, seeded(seed, index)
        ).items():
            found[name] = found[name].merged(new) if name in found else new
    return found
