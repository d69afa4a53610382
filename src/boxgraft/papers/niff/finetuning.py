"""Stage II (section 3.4): fine-tuning on novel boxes. With its parts off, it is DeFRCN's or TFA's."""

from collections.abc import Callable
from dataclasses import replace

import torch
from torch import Tensor

from boxgraft.data import Dataset, LabelledImage, sample_shots
from boxgraft.devices import device
from boxgraft.errors import BoxgraftError
from boxgraft.graft.support import SupportSet
from boxgraft.inference.model import Lesson, Model
from boxgraft.papers.defrcn.augmentation import TrainingImage, drawn_zoom
from boxgraft.papers.defrcn.base import RcnnBase
from boxgraft.papers.defrcn.network import FasterRcnn
from boxgraft.papers.defrcn.networks import Network, built, stored, trained
from boxgraft.papers.expandable.imprint import starting_rows
from boxgraft.papers.niff import replay
from boxgraft.papers.niff.cfa import reconciled
from boxgraft.papers.niff.distillation import replay_loss
from boxgraft.papers.niff.forging import rcnn_of, with_forger
from boxgraft.papers.niff.presets import Finetuning, Forging
from boxgraft.papers.niff.remembering import remembered
from boxgraft.runtime import cache
from boxgraft.runtime.extractor import labels_digest
from boxgraft.runtime.weights import BackboneId, identify
from boxgraft.statistics.importance import penalty
from boxgraft.text import some
from boxgraft.training.loop import GradientHook, optimise, shuffled


def finetune(
    model: Model, support: SupportSet, method: str, settings: Finetuning, forging: Forging, seed: int
) -> Model:
    """The generator is trained first if it is needed and is missing, or lacks a class."""
    _check(model, rcnn := rcnn_of(model, method), support, settings)
    forger, calibrator = rcnn.forger, _calibrator(rcnn, settings)
    if settings.replay.source == "generator" and not (forger and forger.classes == len(rcnn.classes)):
        rcnn = rcnn_of(with_forger(model, forging, 0, forger), method)
    rcnn, backbone = replace(rcnn, calibrator=calibrator), rcnn.backbone
    classes = list(dict.fromkeys([*rcnn.classes, *support.counts]))
    base_shots = list(sample_shots(Dataset(support.base_images), rcnn.classes, support.shots, seed))
    images = [*support.images, *(base_shots if settings.replay.source != "stored" else [])]
    label_of = {name: classes.index(name) for name in (classes if base_shots else support.counts)}

    design = replace(rcnn.network.design, cosine=rcnn.network.design.cosine or settings.cosine)
    start = dict(rcnn.network.weights)
    if settings.new_rows == "imprint":
        start |= starting_rows(rcnn, support, design.cosine, seed)
    student = built(lambda: FasterRcnn(rcnn.network.resnet, design, len(classes)), seed, start)
    place_of = shuffled(len(images), seed)

    def loss(sample: int, generator: torch.Generator) -> Tensor:
        image = TrainingImage.of(images[place_of(sample)], label_of)
        if settings.augment or settings.mirror:
            image = image.augmented(generator) if settings.augment else image.mirrored(generator)
        pixels, boxes, labels = image.tensors(design, drawn_zoom(settings.zoom, settings.sizes, generator))
        return settings.loss(student, rcnn.network.resnet.res3(pixels), boxes, labels, generator)

    schedule = replace(settings.schedule, steps=settings.steps(support.shots))
    trained_as = replace(settings, calibrate=False, calibrator=None, ensemble=False)  # for detection only
    data = labels_digest([*support.images, *base_shots]), label_of
    optimise(
        student,
        loss,
        schedule,
        seed=seed,
        title="Fine-tuning",
        run=cache.key(
            rcnn.network.fingerprint, rcnn.forger and rcnn.forger.fingerprint, data, trained_as, seed
        ),
        rate_factor=_rate_factor(settings),
        on_gradients=_retention(student, rcnn, _source(rcnn, base_shots, support, settings, seed), settings),
    )
    rcnn = remembered(rcnn, Network(backbone, design, stored(student)), classes, support, settings, seed)
    lesson = Lesson(method, support.counts, len(images), design.short_side, schedule.steps)
    return replace(model, base=rcnn).after(lesson)


def _check(model: Model, rcnn: RcnnBase, support: SupportSet, settings: Finetuning) -> None:
    imprinted = [name for name in model.base.learned if name not in rcnn.learned]
    if resting := [*model.grafted, *imprinted, *(one.name for one in model.corrections)]:
        raise BoxgraftError(
            f"fine-tuning would change the features that {some(list(dict.fromkeys(resting)))} rest on: "
            "forget those classes first, or teach this lesson by the method that they were taught by"
        )
    if settings.importance not in {"none", *rcnn.importance}:
        raise BoxgraftError(
            f"this base has no record of {settings.importance}: train it with "
            f"--set importance=[mewc,{settings.importance}], or learn with --set importance=none"
        )
    if settings.replay.source == "stored" and not support.base_images:
        raise BoxgraftError("stored features are computed from base images: give those as --base-data")


def _calibrator(rcnn: RcnnBase, settings: Finetuning) -> BackboneId | None:
    """It is fetched before the long work. A model that has prototypes keeps the network they are from."""
    if rcnn.prototypes or not settings.calibrate:
        return rcnn.calibrator
    calibrator = identify(settings.calibrator) if settings.calibrator else None
    named = calibrator or rcnn.backbone
    if named.family != "defrcn" or not rcnn.network.imagenet(calibrator):
        raise BoxgraftError(
            f"the calibration block needs a ResNet with its ImageNet classifier, which {named.name} is not: "
            "name one with --set calibrator=resnet101.tv_in1k, or learn with --set calibrate=false"
        )
    return calibrator


def _source(
    rcnn: RcnnBase, shots: list[LabelledImage], support: SupportSet, settings: Finetuning, seed: int
) -> replay.Source | None:
    if settings.replay.source == "generator":
        return replay.forged(rcnn, settings.replay, support.shots, seed)
    return replay.kept(rcnn, shots, settings.replay, seed) if settings.replay.source == "stored" else None


def _rate_factor(settings: Finetuning) -> Callable[[str], float]:
    def rate_factor(name: str) -> float:
        if settings.layers == "last":
            return float(name.startswith(("head.classifier.", "head.regressor.")))
        return settings.res5_pace if name.startswith("head.res5.") else 1

    return rate_factor


def _retention(
    student: FasterRcnn, rcnn: RcnnBase, source: replay.Source | None, settings: Finetuning
) -> GradientHook:
    """What turns a step's novel gradient into that of equation 7, with CFA and the penalty on moving."""
    teacher = rcnn.network.module.head
    anchors = {name: weight.to(device()) for name, weight in rcnn.network.weights.items()}
    importance = {
        name: one.to(device()) for name, one in rcnn.importance.get(settings.importance, {}).items()
    }

    @torch.enable_grad()
    def on_gradients(step: int, gradients: dict[str, Tensor]) -> None:
        weights = trained(student)
        if source:
            head = {name: weight for name, weight in weights.items() if name.startswith("head.")}
            loss = replay_loss(teacher, student.head, *source(step), settings.distillation)
            base = torch.autograd.grad(loss, list(head.values()), materialize_grads=True)
            novel = [gradients[name] for name in head]
            both = (
                reconciled(novel, base, settings.cfa_scale)
                if settings.cfa
                else map(torch.add, novel, base, strict=True)
            )
            gradients.update(zip(head, both, strict=True))
        if importance:
            loss = settings.importance_weight * penalty(weights, anchors, importance)
            for name, pull in zip(weights, torch.autograd.grad(loss, list(weights.values())), strict=True):
                gradients[name] += pull

    return on_gradients
