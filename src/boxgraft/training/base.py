"""Training a base detector of the `dinov2` family, and recording what stands in for its images."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated

import torch
from msgspec import Meta
from torch import Tensor

from boxgraft.data import LabelledImage
from boxgraft.heads.proposer import Proposer
from boxgraft.inference.scales import FEWEST, SCALES
from boxgraft.inference.vit_base import VitBase
from boxgraft.progress import track
from boxgraft.runtime import cache, engines, launch
from boxgraft.runtime.extractor import Extractor, labels_digest
from boxgraft.runtime.threads import overlapped
from boxgraft.runtime.views import FeatureMaps, TokenView
from boxgraft.runtime.weights import BackboneId
from boxgraft.statistics.classes import Recorder, Statistics
from boxgraft.structures import ops
from boxgraft.structures.labels import BACKGROUND
from boxgraft.training.loop import seeded
from boxgraft.training.proposers import train_proposer
from boxgraft.training.reservoir import Reservoir
from boxgraft.training.rows import fit_rows
from boxgraft.training.scale import choose_scale
from boxgraft.training.scenes import Scene
from boxgraft.training.schedule import Schedule

RECIPE = 2
"""Raise it when training changes, so that an old checkpoint is not resumed."""

BATCH = 4
FEWEST_STEPS = 1200
GENERAL_SHARE = 0.3
"""Of the steps. The proposer is set aside after these, before it learns to favour the base classes."""
BACKGROUND_WEIGHT = 0.15
KEPT_FEATURES = 150_000


@dataclass(frozen=True)
class Recipe:
    epochs: Annotated[int, Meta(ge=1)] = 12
    patches: Annotated[int, Meta(ge=FEWEST, le=SCALES[-1])] = SCALES[0]
    """The fewest that an image gets."""


PRESETS = {"fast": Recipe(6, 280), "default": Recipe()}


def train_base(
    images: Sequence[LabelledImage],
    classes: Sequence[str],
    backbone: BackboneId,
    recipe: Recipe,
    steps: int | None,
    seed: int,
) -> VitBase:
    """Every class must have a box that is not ignored."""
    extractor = Extractor(backbone)
    maps = FeatureMaps(images, extractor, choose_scale(images, recipe.patches)).prepare()
    steps = steps or max(recipe.epochs * len(images) // BATCH, FEWEST_STEPS)
    general, proposer = _train_proposers(maps, extractor, steps, seed)
    rows, statistics = _fit_classifier(maps, proposer, classes, seeded(seed))
    return VitBase(
        backbone, tuple(classes), rows, statistics, maps.patches, proposer, general, recipe.patches
    )


def _train_proposers(
    maps: FeatureMaps, extractor: Extractor, steps: int, seed: int
) -> tuple[Proposer, Proposer]:
    data = labels_digest(maps.images)
    run = (RECIPE, engines.RECIPE, engines.precision(), extractor.backbone.fingerprint, data, steps, seed)

    def stage(start: Proposer, schedule: Schedule, background: float, title: str) -> Proposer:
        def scene(index: int) -> Scene:
            return Scene.of(maps.view(index), maps.images[index], torch.full((1, 1), float(background)), {})

        key = cache.key(run, maps.patches, title)
        return train_proposer(start, scene, range(len(maps)), schedule, seed=seed, title=title, run=key)

    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(seeded(seed).initial_seed())
        untrained = Proposer(extractor.backbone.width)
    first = round(GENERAL_SHARE * steps)
    general = stage(untrained, Schedule(first, 4e-3, BATCH), 0, "Training (1 of 2)")
    return general, stage(
        general, Schedule(steps - first, 3e-3, BATCH), BACKGROUND_WEIGHT, "Training (2 of 2)"
    )


def _fit_classifier(
    maps: FeatureMaps, proposer: Proposer, classes: Sequence[str], generator: torch.Generator
) -> tuple[Tensor, Statistics]:
    label_of = {name: label for label, name in enumerate(classes)}

    def sampled(index: int) -> tuple[Tensor, Tensor]:
        view, image = maps.view(index), maps.images[index]
        labels = torch.tensor([label_of.get(name, BACKGROUND) for name in image.names], dtype=torch.long)
        boxes, labels = _rois(view, image, labels, proposer)
        return view.features(boxes), labels

    # Every worker watches all features in one order, so the result doesn't depend on how many there are.
    recorder, reservoir = Recorder(), Reservoir(KEPT_FEATURES, generator)
    results = launch.sharded(sampled, range(len(maps)), overlapped)
    for _, (features, labels) in track(results, "Recording statistics", len(maps)):
        recorder.watch(features, labels)
        reservoir.add(features, labels)
    statistics, (features, labels) = recorder.statistics(len(classes)), reservoir.sample()
    # Half-way to balanced classes: rare ones get a fair row, and scores still follow frequency.
    weights = torch.where(labels == BACKGROUND, 1, ((labels + 1).bincount()[labels + 1] / 1000) ** -0.5)
    rows = fit_rows(features, labels, weights.clamp(max=5), l2=1e-5)
    return rows, statistics


def _rois(view: TokenView, image: LabelledImage, labels: Tensor, proposer: Proposer) -> tuple[Tensor, Tensor]:
    """The labelled boxes, the best proposals and some of the rest, each with its class."""
    truth, ignored = torch.tensor(image.xyxy), torch.tensor(image.ignored)
    found = view.propose(proposer)
    ranked = found.boxes[found.quality.argsort(descending=True)]
    best = len(ranked) // 4
    boxes = torch.cat([truth[~ignored], ranked[:best], ranked[best::6]])
    overlap, owner = ops.best(ops.iou(boxes[:, None], truth[~ignored]))
    negative = (overlap < 0.4) & (ops.best(ops.share_inside(boxes[:, None], truth[ignored]))[0] < 0.5)
    assigned = torch.full((len(boxes),), BACKGROUND)
    assigned[overlap > 0.5] = labels[~ignored][owner[overlap > 0.5]]
    assigned[: int((~ignored).sum())] = labels[~ignored]  # two classes may share one box
    keep = negative | (assigned != BACKGROUND)
    return boxes[keep], assigned[keep]
