"""The settings of both stages. The defaults are the paper's, and its comparisons are changes of them."""

from dataclasses import dataclass, field, replace
from typing import Annotated, Any, Literal

from msgspec import Meta

from boxgraft.papers.defrcn.augmentation import Zoom
from boxgraft.papers.defrcn.design import GeneratorDesign
from boxgraft.papers.defrcn.loss import RcnnLoss
from boxgraft.training.schedule import Count, Schedule, Weight


@dataclass(frozen=True)
class Forging:
    """Stage I. A step takes `features` of every class."""

    steps: Count = 2000
    features: Annotated[int, Meta(ge=2, le=10_000)] = 600
    rate: Weight = 0.001
    optimiser: Literal["sgd", "adamw"] = "sgd"
    """SGD keeps its rate, and AdamW's follows a cosine."""
    design: GeneratorDesign = field(default_factory=GeneratorDesign)
    class_wise: bool = True
    """Whether each class is held to its own statistics, and not a mixture of all to their pooled ones."""
    watchers: Literal["both", "norms", "activations"] = "both"
    """Those in res5 to match. The two around the softmax always count."""
    divergence: Weight = 5.0
    cross_entropy: Weight = 1.0
    literal: bool = False
    """Whether the cross-entropy is divided by the number of classes, as equation 4 is printed."""


@dataclass(frozen=True)
class Replay:
    """The base features of each step."""

    source: Literal["generator", "stored", "none"] = "generator"
    features: Annotated[int, Meta(ge=1, le=1000)] | None = None
    """For each class. With None, as many as the lesson has shots, up to 30."""
    classes: Count | None = None
    """A random so many of the classes, if not all."""
    fixed: bool = False
    """Whether they are forged once, and not afresh at every step."""


@dataclass(frozen=True)
class Distillation:
    """The weights of the terms of equations 5 and 6."""

    features: Weight = 0.1
    regression: Weight = 1.0
    confidence: Weight = 1.0
    confidence_as: Literal["cross-entropy", "kl"] = "cross-entropy"
    literal: bool = False
    """Whether the confidence loss is divided by the number of classes, as equation 6 is printed."""


@dataclass(frozen=True)
class Finetuning:
    """Stage II."""

    schedule: Schedule
    steps_by_shots: tuple[tuple[Count, Count], ...]
    """Pairs of shots and steps. Unless the schedule has steps, the first with enough shots is used."""
    loss: RcnnLoss
    replay: Replay = field(default_factory=Replay)
    distillation: Distillation = field(default_factory=Distillation)
    cfa: bool = True
    cfa_scale: Weight = 1.0
    """CFA's step is the mean of two gradients, so at 2 it is as long as their sum."""
    augment: bool = True
    mirror: bool = True
    """Whether images are mirrored even without `augment`."""
    zoom: Zoom = (0.6, 1.0)
    sizes: Count = 11
    """These three are DeFRCN's, as in its base training."""
    importance: Literal["mewc", "ewc", "mas", "none"] = "mewc"
    importance_weight: Weight = 0.01
    res5_pace: Weight = 0.015
    layers: Literal["all", "last"] = "all"
    """With `last`, only the classifier and the box deltas train, as in TFA."""
    cosine: bool = False
    """Whether a linear classifier gives way to a cosine one."""
    new_rows: Literal["random", "imprint"] = "random"
    calibrate: bool = True
    calibrator: str | None = "timm/resnet101.tv_in1k"
    """The block's ImageNet network, which sees images at their original size.

    With None it is the detector's own backbone at the detector's size, which shares the pass up to res3.
    """
    ensemble: bool = False

    def steps(self, shots: int) -> int:
        enough = [steps for most, steps in self.steps_by_shots if shots <= most]
        return self.schedule.steps or next(iter(enough), max((n for _, n in self.steps_by_shots), default=0))


FORGING = {
    "cpu": Forging(steps=80, features=16, rate=0.06, optimiser="adamw", cross_entropy=40),
    "voc": Forging(),
    "coco": Forging(),
}

# The paper gives the step at which the rate drops. As in DeFRCN, that is taken to be 80% of the run.
_SGD = Schedule(0, 0.01, 16, 5e-5, warm_up=200, optimiser="sgd", drops=(0.8,), clip=None)
_LOSS = RcnnLoss(roi_gradient=0.001, dropout=0.8)
NIFF = {
    "cpu": Finetuning(
        replace(_SGD, rate=0.02, batch=4, warm_up=8, clip=10),
        ((3, 40), (10, 60), (30, 150)),
        replace(_LOSS, proposals=100, rois=32, positive_share=0.375, dropout=0.5),
        Replay(features=3),
        Distillation(confidence=2),
        mirror=False,
        zoom=(1, 1),
        sizes=1,
        importance_weight=4,
        calibrator=None,
    ),
    "voc": Finetuning(_SGD, ((3, 1250), (10, 1875)), _LOSS),
    "coco": Finetuning(
        replace(_SGD, rate=0.005),
        ((5, 3125), (10, 5000), (30, 8000)),
        replace(_LOSS, roi_gradient=0.01),
        zoom=(0.8, 1.0),
        sizes=6,
    ),
}


def _plain(scale: str, **changes: Any) -> Finetuning:
    """With none of NIFF's parts."""
    niff = NIFF[scale]
    replay = replace(niff.replay, source="none")
    return replace(niff, replay=replay, cfa=False, augment=False, importance="none", res5_pace=0, **changes)


def _tfa(scale: str, drop: float, warm_up: int, steps_by_shots: tuple[tuple[int, int], ...]) -> Finetuning:
    schedule = replace(_SGD, rate=0.001, weight_decay=1e-4, warm_up=warm_up, drops=(drop,))
    parts = {"loss": RcnnLoss(roi_gradient=0), "layers": "last", "cosine": True, "calibrate": False}
    return _plain(scale, schedule=schedule, steps_by_shots=steps_by_shots, **parts)


_DEFRCN, _SHOTS = replace(_SGD, warm_up=0), (1, 2, 3, 5, 10)
PLAIN = {
    "cpu": _plain("cpu"),
    "voc": _plain(
        "voc", schedule=_DEFRCN, steps_by_shots=((1, 1000), (2, 1500), (3, 2000), (5, 2500), (10, 4000))
    ),
    "coco": _plain(
        "coco", schedule=_DEFRCN, steps_by_shots=((1, 3200), (2, 4000), (3, 4800), (10, 6000), (30, 12_000))
    ),
    "tfa-voc": _tfa("voc", 0.875, 0, tuple((shots, 4000 * shots) for shots in _SHOTS)),
    "tfa-coco": _tfa("coco", 0.9, 10, (*((shots, 16_000 * shots) for shots in _SHOTS), (30, 240_000))),
}
"""DeFRCN's and TFA's fine-tuning, by the configurations of the generalized setting in their repositories."""
