"""`train`: a base detector from a labelled set."""

from __future__ import annotations  # or `help` spells out every alias in a signature

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from os import PathLike

import numpy as np
import torch

from boxgraft.data import Dataset, DataSource, LabelledImage
from boxgraft.defaults import ARCHS, BACKBONE, CHECKPOINTS
from boxgraft.detector import arguments
from boxgraft.detector.detector import Detector
from boxgraft.errors import BoxgraftError
from boxgraft.graft.support import check_class_count, count_examples, respelled
from boxgraft.inference.model import Model
from boxgraft.inference.vit_base import VitBase
from boxgraft.papers.defrcn.base import RcnnBase
from boxgraft.runtime.weights import BackboneId, identify
from boxgraft.settings import Changes, changed, chosen
from boxgraft.training.base import PRESETS, train_base


@torch.inference_mode(False)
@torch.no_grad()
def train(
    data: DataSource,
    classes: arguments.Names | None = None,
    arch: str = "dinov2",
    *,
    split: str | None = None,
    backbone: str | None = None,
    preset: str | None = None,
    settings: Changes | None = None,
    start: Detector | str | PathLike[str] | None = None,
    segmenter: str | PathLike[str] | None = None,
    steps: int | None = None,
    seed: int = 0,
) -> Detector:
    """Train a base on `classes`, by default all in `data`. Afterwards nothing needs these images.

    `backbone` is a timm network, a vision transformer for `dinov2` and a ResNet for `defrcn`: its name on
    the Hugging Face hub, or a folder that holds it. For `defrcn` it may also be MSRA's weights, as a `.pkl`.
    `settings` changes the `preset`'s. If the run is interrupted, the same call resumes it.

    `segmenter` is a SAM 2 model, on the hub or in a folder. It boxes what the data leaves unlabelled, so that
    a `dinov2` base learns to propose any object. With such a base as `start`, only this step is run.

    Otherwise `start` is a `defrcn` base, or the path of a C4 checkpoint of detectron2's whose `classes` are
    given in its order. Then only the preset's cosine phase is run, if any, and the statistics are recorded.
    """
    if arch not in ARCHS:
        raise BoxgraftError(f"there is no architecture {arch!r}; the choice is: {', '.join(ARCHS)}")
    steps = None if steps is None else arguments.whole("steps", steps, 1)
    seed = arguments.whole("seed", seed, 0)
    if arch == "dinov2" and start:
        if not segmenter:
            raise BoxgraftError("a start needs more to do: add --segmenter, or --arch defrcn for such a base")
        if backbone or preset or settings:
            raise BoxgraftError("a start has its own backbone and settings: leave those out")
        model = start._model if isinstance(start, Detector) else None
        if not (model and isinstance(model.base, VitBase)):
            raise BoxgraftError("a segmenter's start must be a `dinov2` model with no host and no imprinting")
        images, _ = _examples(data, split, classes)
        return Detector(replace(model, base=_broadening(segmenter, steps, seed)(model.base, images)))
    if arch == "dinov2":
        recipe = chosen(PRESETS, preset or "default", settings)
        images, names = _examples(data, split, classes)
        broaden = segmenter and _broadening(segmenter, None, seed)
        base = train_base(images, names, _backbone(backbone or BACKBONE, arch), recipe, steps, seed)
        return Detector(Model(broaden(base, images) if broaden else base))
    if segmenter:
        raise BoxgraftError("a segmenter serves only a `dinov2` base: leave it out, or leave out --arch")

    from boxgraft.papers.defrcn import importing  # these bring timm, which is slow to import
    from boxgraft.papers.defrcn import presets as rcnn_presets
    from boxgraft.papers.defrcn import training as rcnn_base

    if isinstance(start, str | PathLike):
        if backbone or not str(start).lower().endswith(CHECKPOINTS):
            raise BoxgraftError("a start is a Detector, or a .pth or .pkl that holds its own backbone")
        checkpoint = identify(str(start))
        # RoIs are pooled to 14 by default in detectron2, and to 7 in DeFRCN.
        pooling = {"design.bins": 7 if importing.has_affine_layers(checkpoint) else 14}
        plan = changed(chosen(rcnn_presets.PRESETS, preset or "voc", pooling), settings)
        images, names = _examples(data, split, classes, difficult=plan.difficult)
        network = importing.imported(checkpoint, plan.design, len(names))
        importing.check_classes(network, images, names)
        return Detector(rcnn_base.train_rcnn(images, names, network, plan, steps, seed))
    plan = chosen(rcnn_presets.PRESETS, preset or "cpu", settings)
    if start is None:
        images, names = _examples(data, split, classes, difficult=plan.difficult)
        trunk = _backbone(backbone or plan.backbone, arch)
        return Detector(rcnn_base.train_rcnn(images, names, trunk, plan, steps, seed))
    model = start._model
    if not isinstance(model.base, RcnnBase) or model.lessons or not plan.cosine_epochs:
        raise BoxgraftError("a start must be a `defrcn` base with no lessons, under an `expandable` preset")
    if classes is not None or backbone:
        raise BoxgraftError("a start has its own classes and backbone: leave those out")
    images, _ = _examples(data, split, model.base.classes, difficult=plan.difficult)
    images = respelled(images, model.base.classes)
    return Detector(rcnn_base.train_rcnn(images, model.base.classes, model.base.network, plan, steps, seed))


def _broadening(
    segmenter: str | PathLike[str], steps: int | None, seed: int
) -> Callable[[VitBase, list[LabelledImage]], VitBase]:
    """The segmenter is loaded at once, so that a wrong one is refused before the long work."""
    from boxgraft.training.broadening import broadened
    from boxgraft.training.segmenter import Segmenter

    return partial(broadened, segmenter=Segmenter(str(segmenter)), steps=steps, seed=seed)


def _backbone(name: str, arch: str) -> BackboneId:
    backbone = identify(str(name))
    if backbone.family != arch:
        kinds = {"dinov2": "a vision transformer", "defrcn": "a ResNet"}
        raise BoxgraftError(
            f"{name} is {kinds[backbone.family]}, not {kinds[arch]}: use --arch {backbone.family}"
        )
    return backbone


def _examples(
    data: DataSource, split: str | None, classes: arguments.Names | None, *, difficult: bool = False
) -> tuple[list[LabelledImage], list[str]]:
    """With `difficult`, the boxes that are marked so count like any other."""
    dataset = arguments.read(data, split, depth=1)
    if difficult:
        dataset = Dataset(replace(image, difficult=np.zeros_like(image.difficult)) for image in dataset)
    names = list(count_examples(dataset))
    if not names:
        raise BoxgraftError("nothing to train on: the data has no boxes")
    if classes is not None:
        names = arguments.among(classes, names, "the data")
    check_class_count(len(names))
    # An image that held only other classes is left out: as an empty one it would teach them as background.
    pairs = zip(dataset, dataset.only(names), strict=True)
    return [kept for whole, kept in pairs if not whole.names or not kept.ignored.all()], names
