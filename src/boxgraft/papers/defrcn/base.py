"""A base of the `defrcn` family, and how it detects."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Self

import torch
from torch import Tensor
from torchvision.ops import batched_nms

from boxgraft.backbones.adapter import Adapter
from boxgraft.devices import device
from boxgraft.errors import BoxgraftError
from boxgraft.heads.rows import Classifier
from boxgraft.inference.base import NativeBase
from boxgraft.papers.defrcn.calibration import calibrated
from boxgraft.papers.defrcn.networks import Forger, Network
from boxgraft.papers.defrcn.views import RcnnView
from boxgraft.runtime.views import Picture, Views
from boxgraft.runtime.weights import BackboneId
from boxgraft.statistics.importance import Importance
from boxgraft.statistics.profiles import Profile
from boxgraft.structures import ops
from boxgraft.structures.results import Found, Result

FAINTEST, DUPLICATE, MOST = 0.05, 0.5, 100
BONUS = 0.1
"""What an ensemble adds to the scores of the base network's head."""


@dataclass(frozen=True)
class RcnnBase(NativeBase):
    """Fine-tuning, which changes the network, adds its classes to those that it was trained on."""

    network: Network
    preset: str
    """The one that `forge` and `learn` take by default."""
    unit: float
    """Rows and statistics take the pooled feature divided by this."""
    profiles: dict[str, Profile]
    """By the data watcher's place."""
    importance: dict[str, Importance]
    """By the measure."""
    forger: Forger | None = None
    tuned: tuple[str, ...] = ()
    """The classes that fine-tuning added."""
    prototypes: dict[str, Tensor] = field(default_factory=dict)
    """Their mean examples, for the calibration block."""
    teacher: Network | None = None
    """The network before any fine-tuning, if the two detect as an ensemble."""
    calibrator: BackboneId | None = None
    """The ImageNet network that the prototypes are from, unless it is the backbone."""

    @property
    def learned(self) -> tuple[str, ...]:
        return self.tuned

    @property
    def scale(self) -> int:
        """The short side, in pixels. There is no other."""
        return self.network.design.short_side

    def view(self, image: Picture, scale: int = 0, adapter: Adapter | None = None) -> RcnnView:
        return RcnnView(self.network, self.unit, image, passing=bool(self.tuned))

    def detect(self, views: Views, threshold: float | Tensor, classifier: Classifier | None = None) -> Result:
        view = views.at(self.scale, None)
        assert isinstance(view, RcnnView)
        teacher = view.through(self.teacher) if self.teacher else None
        proposals = _joint_proposals(view, teacher) if teacher else view.propose().boxes
        probabilities = (classifier or self).probabilities(view.features(proposals))
        found = [_decoded(view, proposals, probabilities)]
        if teacher:
            found.append(_teacher_verdicts(teacher, proposals))
        boxes, scores, labels = map(torch.cat, zip(*found, strict=True))

        boxes = ops.clip(boxes, view.image.width, view.image.height)
        keep = batched_nms(boxes, scores, labels, DUPLICATE)[:MOST]
        keep = keep[ops.sizes(boxes[keep]).amin(1) > 0]
        boxes, labels = boxes[keep], labels[keep]
        scores = self._calibrated(view, boxes, scores[keep], labels) / (1 + BONUS if teacher else 1)
        return Result(boxes, scores, labels, proposals, probabilities)

    def renamed(self, names: Mapping[str, str]) -> Self:
        return replace(
            super().renamed(names),
            tuned=tuple(names.get(name, name) for name in self.tuned),
            prototypes={names.get(name, name): one for name, one in self.prototypes.items()},
        )

    def describe(self) -> dict[str, Any]:
        design, forger = self.network.design, self.forger
        return super().describe() | {
            "preset": self.preset,
            "short_side": design.short_side,
            "classifier": "cosine" if design.cosine else "linear",
            "ensemble": self.teacher is not None,
            "importance": list(self.importance),
            "generator_classes": forger.classes if forger else 0,
            "forged_probability": float(forger.history[-1, 1]) if forger else None,
        }

    def _calibrated(self, view: RcnnView, boxes: Tensor, scores: Tensor, labels: Tensor) -> Tensor:
        if not self.prototypes:
            return scores
        own = labels[:, None] == torch.tensor([self.classes.index(name) for name in self.prototypes])
        prototypes = own.float() @ torch.stack(list(self.prototypes.values()))
        features, imagenet = view.seen_by(self.calibrator, boxes), view.network.imagenet(self.calibrator)
        if imagenet is None:
            raise BoxgraftError("the model is damaged: its calibration block has no ImageNet classifier")
        return torch.where(own.any(1), calibrated(scores, features, prototypes, imagenet), scores)


def _decoded(view: RcnnView, proposals: Tensor, probabilities: Tensor) -> Found:
    """A box for each proposal and likely class."""
    index, labels = (probabilities > FAINTEST).nonzero().unbind(1)
    return view.decoded(proposals, index, labels), probabilities[index, labels], labels


def _joint_proposals(view: RcnnView, teacher: RcnnView) -> Tensor:
    """The ensemble of Retentive R-CNN (Fan et al., CVPR 2021): each anchor has its higher objectness."""
    new, old = (one.network.module.guess(one.res4) for one in (view, teacher))
    joint = replace(new, logits=new.logits.maximum(old.logits))
    return joint.best(view.network.design.proposals).boxes.cpu() / view.factor


def _teacher_verdicts(teacher: RcnnView, proposals: Tensor) -> Found:
    logits = teacher.network.module.head.logits(teacher.pooled(proposals).to(device()))
    boxes, scores, labels = _decoded(teacher, proposals, logits.softmax(1)[:, 1:].cpu())
    return boxes, scores + BONUS, labels
