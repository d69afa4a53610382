"""The settings of training a `defrcn` base, and the papers' values for them."""

from dataclasses import dataclass, field, replace
from typing import Literal

from boxgraft.papers.defrcn.augmentation import Zoom
from boxgraft.papers.defrcn.design import Design
from boxgraft.papers.defrcn.loss import RcnnLoss
from boxgraft.statistics.importance import Measure
from boxgraft.training.schedule import Count, Schedule, Weight


@dataclass(frozen=True)
class RcnnTraining:
    backbone: str
    scale: Literal["cpu", "voc", "coco"]
    """The preset that `forge` and `learn` then take by default."""
    schedule: Schedule
    epochs: Weight | None = None
    """If given, the steps follow from the number of images."""
    design: Design = field(default_factory=lambda: Design(standardised=False))
    loss: RcnnLoss = field(default_factory=RcnnLoss)
    zoom: Zoom = (0.6, 1.0)
    sizes: Count = 11
    """How many sizes in that range are used. DeFRCN's short sides go from 480 to 800 in steps of 32."""
    difficult: bool = True
    """Whether `difficult` boxes are trained on like any other, and not ignored."""
    fresh_pace: Weight = 1.0
    """The rate of the layers that ImageNet didn't train, against that of the others."""
    cosine_epochs: Weight = 0.0
    cosine_rate: Weight = 0.006
    """These two are Expandable-RCNN's last phase, with a cosine classifier and class-agnostic boxes."""
    importance: tuple[Measure, ...] = ("mewc",)
    """Those to record. Each but the first is as large as the network."""
    importance_images: Count | None = None
    """It is estimated from about so many images, if not from all."""


def _sgd(steps: int, weight_decay: float, *drops: float, warm_up: int = 100) -> Schedule:
    return Schedule(steps, 0.02, 16, weight_decay, warm_up, "sgd", drops, clip=None)


_VOC = RcnnTraining("timm/resnet101.tv_in1k", "voc", _sgd(15_000, 5e-5, 10 / 15, 13.3 / 15))
_CPU = RcnnTraining(
    "timm/resnet18.a1_in1k",
    "cpu",
    Schedule(0, 1e-4, 4, optimiser="adamw", clip=10),
    epochs=5,
    design=Design(320, 544, anchors=(32, 64, 128, 256), proposals=50),
    loss=RcnnLoss(proposals=100, rois=32, positive_share=0.375),
    zoom=(0.8, 1.1),
    sizes=4,
    difficult=False,
    fresh_pace=10,
    cosine_rate=1e-4,
    importance_images=200,
)

PRESETS = {
    "cpu": _CPU,
    "voc": _VOC,
    "coco": replace(
        _VOC,
        scale="coco",
        schedule=_sgd(110_000, 5e-5, 85 / 110, 100 / 110, warm_up=1000),
        zoom=(0.8, 1.0),
        sizes=6,
    ),
    "expandable": replace(
        _VOC,
        backbone="timm/resnet50.tv_in1k",
        schedule=_sgd(0, 1e-4),
        epochs=10,
        design=Design(proposals=300, standardised=False, affine=False, class_agnostic=True),
        loss=RcnnLoss(rois=256, rpn_gradient=1, roi_gradient=1),
        cosine_epochs=2,
    ),
    "expandable-cpu": replace(_CPU, cosine_epochs=0.6),
}
