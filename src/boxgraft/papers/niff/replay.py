"""Where the base features of each step of fine-tuning come from."""

from collections.abc import Callable, Sequence

import torch
from torch import Tensor

from boxgraft.data import LabelledImage
from boxgraft.devices import device
from boxgraft.papers.defrcn.base import RcnnBase
from boxgraft.papers.defrcn.views import RcnnView
from boxgraft.papers.niff.presets import Replay
from boxgraft.progress import track
from boxgraft.training.loop import seeded

Source = Callable[[int], tuple[Tensor, Tensor]]
"""A step's number to features (N, channels, 7, 7) and their labels."""

MOST_FEATURES = 30


def forged(rcnn: RcnnBase, replay: Replay, shots: int, seed: int) -> Source:
    assert rcnn.forger
    module, count = rcnn.forger.module, replay.features or min(shots, MOST_FEATURES)
    every = torch.arange(module.classes, device=device()).repeat_interleave(count)
    if replay.fixed:
        return _among(module(every, seeded(seed, "forge")), every, replay, seed)

    def source(step: int) -> tuple[Tensor, Tensor]:
        labels = every[_chosen(every, replay, seed, step)]
        return module(labels, seeded(seed, "forge", step)), labels

    return source


def kept(rcnn: RcnnBase, images: Sequence[LabelledImage], replay: Replay, seed: int) -> Source:
    """The real features of the boxes in `images`, as if they had been stored after base training."""
    rois = [
        RcnnView(rcnn.network, rcnn.unit, image).rois(torch.tensor(image.xyxy))
        for image in track(images, "Storing base features")
    ]
    labels = torch.tensor(
        [rcnn.classes.index(name) for image in images for name in image.names], device=device()
    )
    return _among(torch.cat(rois), labels, replay, seed)


def _among(rois: Tensor, labels: Tensor, replay: Replay, seed: int) -> Source:
    def source(step: int) -> tuple[Tensor, Tensor]:
        chosen = _chosen(labels, replay, seed, step)
        return rois[chosen], labels[chosen]

    return source


def _chosen(labels: Tensor, replay: Replay, seed: int, step: int) -> Tensor:
    """A mask of the features whose classes take part in this step."""
    classes = labels.unique()
    order = torch.randperm(len(classes), generator=seeded(seed, "classes", step))
    return torch.isin(labels, classes[order[: replay.classes].to(labels.device)])
