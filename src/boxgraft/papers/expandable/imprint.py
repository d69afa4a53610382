"""One learning step: each class's weight is its mean embedding, and the background's follows them all."""

from collections.abc import Callable, Mapping
from dataclasses import replace

import torch
from torch import Tensor
from torch.nn import functional as F

from boxgraft.errors import BoxgraftError
from boxgraft.graft.support import SupportSet
from boxgraft.inference.base import NativeBase
from boxgraft.inference.model import Lesson, Model
from boxgraft.papers.defrcn.base import RcnnBase
from boxgraft.papers.defrcn.design import COSINE_SCALE
from boxgraft.papers.expandable.base import ImprintedBase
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
    native = model.base.native
    if isinstance(native, RcnnBase) and not native.network.design.cosine:
        raise BoxgraftError(
            "imprinting needs a base with a cosine classifier: use --method graft, or give this base one "
            "with `train DATA --arch defrcn --preset expandable-cpu --start MODEL`"
        )
    if model.domains:
        raise BoxgraftError(
            f"this model has grafts ({some(model.grafted)}), which don't go with "
            "imprinting: use --method graft, or forget them first"
        )
    old = (
        model.base
        if isinstance(model.base, ImprintedBase)
        else ImprintedBase(native, cosine_classifier(native), {})
    )
    names = list(dict.fromkeys([*old.imprinted, *support.counts]))
    label_of = {name: len(native.classes) + names.index(name) for name in support.counts}
    lesson, held_out = Collector(seeded(seed, "lesson")), Collector(seeded(seed, "held out"))

    imprinted, proxies = dict(old.imprinted), dict(old.imprinting.proxies)
    found = _impressions(native, old.imprinting, support, label_of, settings, seed, lesson.add)
    for name in support.counts:
        new = found[name]
        if name in imprinted:
            new = Impression(imprinted[name], proxies.get(name, new.background)).merged(new)
        imprinted[name] = new.kept
        if settings.fusion:
            proxies[name] = new.background

    base_label_of = {name: label for label, name in enumerate(native.classes) if name not in imprinted}
    for image in track(support.base_images, "Reading held-out images"):
        held_out.add(Seen.of(native, image, base_label_of))
    pools = [lesson.pool(), *([held_out.pool()] if support.base_images else [])]

    base = ImprintedBase(native, replace(old.imprinting, proxies=proxies), imprinted)
    base = replace(base, imprinting=fitted(base, pools, settings, seed))
    steps = 0 if settings.correct == "none" else settings.steps
    return replace(model, base=base).after(
        Lesson("imprint", support.counts, len(support.images), native.scale, steps)
    )


def cosine_classifier(base: NativeBase) -> Imprinting:
    """The base alone: the weights that a cosine head was trained to, or else the centred class means."""
    statistics = base.statistics
    if isinstance(base, RcnnBase) and base.network.design.cosine:
        weights = base.network.weights["head.classifier.weight"]
        centre, scale = torch.zeros(weights.shape[1]), COSINE_SCALE
    else:
        means = torch.cat([statistics.background.mean[None], statistics.means])
        centre, scale = means.mean(0), SCALE_OF_MEANS
        weights = means - centre
    return Imprinting(
        centre, scale, F.normalize(weights), {}, torch.ones(len(GROUPS)), torch.zeros(len(GROUPS))
    )


def starting_rows(base: RcnnBase, support: SupportSet, cosine: bool, seed: int) -> dict[str, Tensor]:
    """A `defrcn` classifier with imprinted rows for the new classes, for fine-tuning to start from."""
    weights, imprinting = base.network.weights, cosine_classifier(base)
    label_of = {name: label for label, name in enumerate(support.counts)}
    found = _impressions(base, imprinting, support, label_of, Imprint(), seed, lambda seen: None)
    old = weights["head.classifier.weight"]
    new = [found[name].kept.weight[None] for name in support.counts if name not in base.classes]
    rows = F.normalize(torch.cat([old[:0], *new])) * old[1:].norm(dim=1).mean()
    start = {"head.classifier.weight": torch.cat([old, rows])}
    if not cosine:  # at the centre of all features, a new class's logit is the mean of the old classes'
        bias, centre = weights["head.classifier.bias"], base.unit * imprinting.centre
        start["head.classifier.bias"] = torch.cat(
            [bias, (old[1:] @ centre + bias[1:]).mean() - rows @ centre]
        )
    return start


def _impressions(
    base: NativeBase,
    imprinting: Imprinting,
    support: SupportSet,
    label_of: Mapping[str, int],
    settings: Imprint,
    seed: int,
    show: Callable[[Seen], object],
) -> dict[str, Impression]:
    found: dict[str, Impression] = {}
    for index, image in enumerate(track(support.images, "Imprinting")):
        show(seen := Seen.of(base, image, label_of))
        examples = image.select([name in label_of for name in image.names]).without_ignored()
        for name, new in impressions(base, imprinting, seen, examples, settings, seeded(seed, index)).items():
            found[name] = found[name].merged(new) if name in found else new
    return found
