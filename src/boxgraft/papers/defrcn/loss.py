"""What a Faster R-CNN is trained on: the proposal network's loss and the RoI head's, as DeFRCN sets them."""

from dataclasses import dataclass
from typing import Annotated

import torch
from msgspec import Meta
from torch import Tensor
from torch.nn import functional as F
from torchvision.models.detection._utils import Matcher

from boxgraft.papers.defrcn import roi_head, rpn
from boxgraft.papers.defrcn.network import FasterRcnn
from boxgraft.structures import ops
from boxgraft.structures.labels import BACKGROUND, IGNORED
from boxgraft.training.assignment import assign, balanced, lies_in
from boxgraft.training.schedule import Count, Share

ANCHORS = 256
_ANCHOR_MATCHER = Matcher(0.7, 0.3, allow_low_quality_matches=True)


@dataclass(frozen=True)
class RcnnLoss:
    """The defaults are those of DeFRCN's base training."""

    proposals: Count = 2000
    rois: Count = 512
    positive_share: Share = 0.25
    rpn_gradient: Share = 0.0
    roi_gradient: Share = 0.75
    """These two are the λ of the decoupled layers. With both at 1, it is a plain Faster R-CNN."""
    dropout: Annotated[float, Meta(ge=0, lt=1)] = 0.0
    """On the classifier's input alone."""

    def __call__(
        self, network: FasterRcnn, res3: Tensor, truth: Tensor, labels: Tensor, generator: torch.Generator
    ) -> Tensor:
        res4 = network(res3)
        guesses = network.guess(res4, self.rpn_gradient)
        boxes, assigned, targets = self.sample(guesses, truth, labels, generator)
        features = network.head(network.rois(res4, boxes, self.roi_gradient))

        kept = torch.rand(features.shape, generator=generator).to(features.device) >= self.dropout
        logits = network.head.logits(features * kept / (1 - self.dropout))
        loss = F.cross_entropy(logits, assigned + 1, reduction="sum")
        positive = assigned >= 0
        deltas = network.head.deltas(features)[positive, assigned[positive]]
        # DeFRCN's smooth L1 has a beta of zero.
        loss += (deltas - roi_head.CODER.encode_single(targets[positive], boxes[positive])).abs().sum()
        return loss / max(len(boxes), 1) + _rpn_loss(guesses, truth, labels, generator)

    def sample(
        self, guesses: rpn.Guesses, truth: Tensor, labels: Tensor, generator: torch.Generator
    ) -> tuple[Tensor, Tensor, Tensor]:
        """RoIs from among the proposals and the labelled boxes; the label of each, and its object's box."""
        boxes, assigned, targets = assign(guesses.best(self.proposals).boxes, truth, labels)
        keep = balanced(assigned, self.rois, self.positive_share, generator)
        return boxes[keep], assigned[keep], targets[keep]


def _rpn_loss(guesses: rpn.Guesses, truth: Tensor, labels: Tensor, generator: torch.Generator) -> Tensor:
    anchors, objects = guesses.anchors, truth[labels >= 0]
    owner = torch.full((len(anchors),), BACKGROUND, device=anchors.device)
    if len(objects):
        owner = _ANCHOR_MATCHER(ops.iou(objects[:, None], anchors))
    owner[(owner == BACKGROUND) & lies_in(anchors, truth[labels < 0])] = IGNORED
    keep = balanced(owner, ANCHORS, 0.5, generator)
    positive = keep[owner[keep] >= 0]
    found = F.binary_cross_entropy_with_logits(
        guesses.logits[keep], (owner[keep] >= 0).float(), reduction="sum"
    )
    wanted = rpn.CODER.encode_single(objects[owner[positive]], anchors[positive])
    return (found + (guesses.deltas[positive] - wanted).abs().sum()) / ANCHORS
