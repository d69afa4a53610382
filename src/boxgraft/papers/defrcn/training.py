"""Training a base detector of the `defrcn` family."""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace

import torch
from torch import Tensor

from boxgraft.data import LabelledImage
from boxgraft.inference.model import Model
from boxgraft.papers.defrcn import views as rcnn_views
from boxgraft.papers.defrcn.augmentation import TrainingImage, drawn_zoom
from boxgraft.papers.defrcn.base import RcnnBase
from boxgraft.papers.defrcn.design import Design
from boxgraft.papers.defrcn.network import FasterRcnn
from boxgraft.papers.defrcn.networks import Network, built, stored
from boxgraft.papers.defrcn.presets import RcnnTraining
from boxgraft.papers.defrcn.recording import LENGTH, record, rows_of
from boxgraft.runtime import cache
from boxgraft.runtime.extractor import labels_digest
from boxgraft.runtime.weights import BackboneId
from boxgraft.statistics.profiles import Profile
from boxgraft.training.loop import optimise, seeded, shuffled
from boxgraft.training.schedule import Schedule

FEWEST_STEPS = 300


def train_rcnn(
    images: Sequence[LabelledImage],
    classes: Sequence[str],
    start: BackboneId | Network,
    settings: RcnnTraining,
    steps: int | None,
    seed: int,
) -> Model:
    """A trained network gets only the cosine phase, if any. `steps` is the length of the first phase run."""
    label_of = {name: label for label, name in enumerate(classes)}
    run = (
        rcnn_views.RECIPE,
        labels_digest(images),
        classes,
        settings.loss,
        settings.zoom,
        settings.sizes,
        seed,
    )
    place_of = shuffled(len(images), seed)

    def steps_of(epochs: float) -> int:
        return max(math.ceil(epochs * len(images) / settings.schedule.batch), FEWEST_STEPS)

    def phase(start: Network, schedule: Schedule, rate_factor: Callable[[str], float], title: str) -> Network:
        module = built(
            lambda: FasterRcnn(start.resnet, start.design, len(classes)),
            seeded(seed).initial_seed(),
            start.weights,
        )

        def loss(sample: int, generator: torch.Generator) -> Tensor:
            image = TrainingImage.of(images[place_of(sample)], label_of).mirrored(generator)
            pixels, boxes, labels = image.tensors(
                start.design, drawn_zoom(settings.zoom, settings.sizes, generator)
            )
            return settings.loss(module, start.resnet.res3(pixels), boxes, labels, generator)

        key = cache.key(run, start.fingerprint, schedule, settings.fresh_pace)
        optimise(module, loss, schedule, seed=seed, title=title, run=key, rate_factor=rate_factor)
        return replace(start, weights=stored(module))

    def rate_factor(name: str) -> float:
        return 1 if name.startswith(("res4.", "head.res5.")) else settings.fresh_pace

    if isinstance(start, Network):
        network = start
    else:
        length = steps or (steps_of(settings.epochs) if settings.epochs else settings.schedule.steps)
        untrained = Network(start, settings.design, {})
        network, steps = (
            phase(untrained, replace(settings.schedule, steps=length), rate_factor, "Training"),
            None,
        )
    if settings.cosine_epochs:
        length = steps or steps_of(settings.cosine_epochs)
        schedule = replace(settings.schedule, steps=length, rate=settings.cosine_rate)
        network = phase(
            _with_cosine_head(network),
            schedule,
            lambda name: rate_factor(name) * name.startswith("head."),
            "Training with cosines",
        )
    return _remembered(network, images, classes, settings, seed)


def _with_cosine_head(network: Network) -> Network:
    """The same network, with a cosine classifier and the mean of its classes' box deltas."""
    design: Design = replace(network.design, cosine=True, class_agnostic=True)
    weights = dict(network.weights)
    weights.pop("head.classifier.bias", None)
    for name in ("head.regressor.weight", "head.regressor.bias"):
        weights[name] = weights[name].unflatten(0, (-1, 4)).mean(0)
    return Network(network.backbone, design, weights)


def _remembered(
    network: Network,
    images: Sequence[LabelledImage],
    classes: Sequence[str],
    settings: RcnnTraining,
    seed: int,
) -> Model:
    seen = record(
        network, images, classes, settings.loss, settings.importance, settings.importance_images, seed
    )
    statistics = seen.recorder.statistics(len(classes))
    unit = (1 if network.design.cosine else statistics.length) / LENGTH
    statistics = replace(statistics.scaled(1 / unit), fixed_length=LENGTH if network.design.cosine else None)
    profiles = {
        place: Profile.of(watcher.classes[label] for label in range(len(classes)))
        for place, watcher in seen.watchers.items()
    }
    described = network.backbone, tuple(classes), rows_of(network, unit), statistics
    return Model(RcnnBase(*described, network, settings.scale, unit, profiles, seen.importance))
