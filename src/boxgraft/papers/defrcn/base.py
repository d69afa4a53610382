"""Detection with a model of the `defrcn` family."""

from dataclasses import replace

import torch
from torch import Tensor
from torchvision.ops import batched_nms

from boxgraft.devices import device
from boxgraft.inference.classifier import Classifier
from boxgraft.inference.merging import Found
from boxgraft.inference.model import Model
from boxgraft.inference.pipeline import Watch
from boxgraft.papers.defrcn.calibration import calibrated
from boxgraft.papers.defrcn.roi_head import CODER, RoiHead
from boxgraft.papers.defrcn.views import RcnnView
from boxgraft.runtime.views import Picture
from boxgraft.structures import Detections, ops

FAINTEST, DUPLICATE, MOST = 0.05, 0.5, 100
BONUS = 0.1
"""What an ensemble adds to the scores of the base network's head."""


class RcnnPipeline:
    def __init__(self, model: Model) -> None:
        assert model.rcnn
        self.model, self.rcnn = model, model.rcnn
        self.classifier = Classifier(model, model.branches[0].patches)

    def detect(self, image: Picture, threshold: float, watch: Watch | None = None) -> Detections:
        """The caller leaves out hidden classes."""
        view = RcnnView(self.rcnn.network, self.rcnn.unit, image)
        elder = view.through(self.rcnn.elder) if self.rcnn.elder else None
        boxes, scores, labels = self.find(view, elder, watch)
        names = [self.model.names[label] for label in labels.tolist()]
        scores = self._calibrated(view, boxes, scores, names) / (1 + BONUS if elder else 1)
        order = scores.argsort(descending=True, stable=True)
        return Detections(boxes.numpy(), scores.numpy(), names)[order[scores[order] >= threshold].numpy()]

    def find(self, view: RcnnView, elder: RcnnView | None = None, watch: Watch | None = None) -> Found:
        """The best first, before calibration."""
        proposals = _joint_proposals(view, elder) if elder else view.propose().boxes
        pooled = view.pooled(proposals)
        probabilities = self.classifier.probabilities(
            view.in_units(pooled), lambda index: view.details(proposals[index])
        )
        if watch:
            watch(proposals, probabilities)
        boxes, scores, labels = _decoded(view.network.module.head, proposals, pooled, probabilities)
        if elder:
            boxes, scores, labels = map(
                torch.cat, zip((boxes, scores, labels), _elder_verdicts(elder, proposals), strict=True)
            )

        boxes = ops.clip(boxes, view.image.width, view.image.height)
        keep = batched_nms(boxes, scores, labels, DUPLICATE)[:MOST]
        keep = keep[ops.sizes(boxes[keep]).amin(1) > 0]
        return boxes[keep], scores[keep], labels[keep]

    def _calibrated(self, view: RcnnView, boxes: Tensor, scores: Tensor, names: list[str]) -> Tensor:
        novel = [index for index, name in enumerate(names) if name in self.rcnn.prototypes]
        if novel:
            prototypes = torch.stack([self.rcnn.prototypes[names[index]] for index in novel])
            features = view.untouched(boxes[novel])
            scores[novel] = calibrated(scores[novel], features, prototypes, self.model.base.backbone)
        return scores


def _decoded(head: RoiHead, proposals: Tensor, pooled: Tensor, probabilities: Tensor) -> Found:
    """A box for each proposal and likely class."""
    pooled = pooled.to(device())
    deltas = head.deltas(pooled)
    # A class that the head doesn't know takes the deltas of those that it resembles.
    borrowed = (head.logits(pooled)[:, 1:].softmax(1)[..., None] * deltas).sum(1, keepdim=True)
    deltas = torch.cat([deltas, borrowed], 1).cpu()
    index, labels = (probabilities > FAINTEST).nonzero().unbind(1)
    boxes = CODER.decode_single(deltas[index, labels.clamp(max=deltas.shape[1] - 1)], proposals[index])
    return boxes, probabilities[index, labels], labels


def _joint_proposals(view: RcnnView, elder: RcnnView) -> Tensor:
    """The ensemble of Retentive R-CNN (Fan et al., CVPR 2021): each anchor has its higher objectness."""
    new, old = (one.network.module.guess(one.res4) for one in (view, elder))
    joint = replace(new, logits=new.logits.maximum(old.logits))
    return joint.best(view.network.design.proposals).boxes.cpu() / view.factor


def _elder_verdicts(elder: RcnnView, proposals: Tensor) -> Found:
    head, pooled = elder.network.module.head, elder.pooled(proposals)
    probabilities = head.logits(pooled.to(device())).softmax(1)[:, 1:].cpu()
    boxes, scores, labels = _decoded(head, proposals, pooled, probabilities)
    return boxes, scores + BONUS, labels
