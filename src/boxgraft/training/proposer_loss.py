"""What a proposer is trained on.

People leave objects unboxed, and a proposer that learns them as background can't find them when they are
taught later. So the loss stays on and around the labelled boxes, except where a scene vouches for more.

Shapes: P patches, G labelled boxes.
"""

import torch
from torch import Tensor
from torch.nn import functional as F
from torchvision.ops import generalized_box_iou_loss

from boxgraft.heads.proposer import Dense, Proposer, patch_centres, unit_tokens
from boxgraft.structures import ops
from boxgraft.training.scenes import Scene, covered

CENTRAL = 0.6
TOP, ON_OBJECTS, JITTERED = 32, 16, 16


def proposer_loss(proposer: Proposer, scene: Scene, generator: torch.Generator) -> Tensor:
    tokens = unit_tokens(scene.raw)
    return dense_and_refiner_loss(proposer, tokens, proposer(tokens), scene, generator)


def dense_and_refiner_loss(
    proposer: Proposer, tokens: Tensor, dense: Dense, scene: Scene, generator: torch.Generator
) -> Tensor:
    return _dense_loss(dense, scene) + _refiner_loss(proposer, tokens, dense, scene, generator)


def _dense_loss(dense: Dense, scene: Scene) -> Tensor:
    """Central patches learn their object's box (GIoU) and how good that box is (quality focal loss)."""
    rows, columns = scene.background.shape
    boxes = scene.boxes
    weight = scene.background.flatten() * ~covered(scene.ignored, rows, columns).any(1)
    weight[covered(boxes, rows, columns).any(1)] = 1
    target, box_loss, total = torch.zeros_like(weight), weight.new_zeros(()), 0.0
    if len(boxes):
        size = ops.sizes(boxes)
        offsets = (patch_centres(rows, columns)[:, None] - ops.centres(boxes)).abs()
        central = (offsets <= (CENTRAL * size / 2).clamp(min=0.5)).all(2)  # (P, G)
        positive = central.any(1)
        # A patch in two objects goes to the one whose centre it is nearer to, leaning to the smaller.
        cost = ((offsets / size).amax(2) + 0.25) * ops.area(boxes).sqrt()
        owner = cost.masked_fill(~central, torch.inf)[positive].argmin(1)
        # Without the root, a bus would count for a hundred bottles.
        share = 3 * scene.weights[owner] * owner.bincount()[owner].float().rsqrt()
        total = float(share.sum())
        guessed = dense.boxes[positive]
        box_loss = (generalized_box_iou_loss(guessed, boxes[owner]) * share).sum()
        target[positive] = ops.iou(guessed.detach(), boxes[owner])
        weight[positive] = share
    focal = F.binary_cross_entropy_with_logits(dense.logits, target, reduction="none")
    focal = focal * (dense.logits.sigmoid() - target).square()
    return (4 * box_loss + 2 * focal @ weight) / (total + 20)


def _refiner_loss(
    proposer: Proposer, tokens: Tensor, dense: Dense, scene: Scene, generator: torch.Generator
) -> Tensor:
    """Boxes near an object learn the way to it, and all that touch one learn their IoU."""
    if len(scene.boxes) == 0:
        return tokens.new_zeros(())
    boxes = _sample(dense, scene, generator)
    overlap, owner = ops.best(ops.iou(boxes[:, None], scene.boxes))
    # A box that barely touches a labelled object may be a perfect box on an unlabelled one.
    known = (overlap > 0.25) | (ops.share_inside(boxes[:, None], scene.boxes) > 0.8).any(1)
    known &= ops.best(ops.iou(boxes[:, None], scene.ignored))[0] <= overlap.clamp(min=0.3)
    boxes, overlap, owner = boxes[known], overlap[known], owner[known]

    refined, logits = proposer.refine(tokens, dense, boxes)
    near = overlap > 0.35
    box_loss = generalized_box_iou_loss(refined[near], scene.boxes[owner[near]], reduction="sum")
    quality_loss = F.binary_cross_entropy_with_logits(logits, overlap, reduction="sum")
    return (2 * box_loss + 3 * quality_loss) / (TOP + ON_OBJECTS + JITTERED)


def _sample(dense: Dense, scene: Scene, generator: torch.Generator) -> Tensor:
    """The best guesses, the guesses of random patches on objects, and the objects' boxes jittered."""
    rows, columns = scene.background.shape
    guesses = dense.boxes.detach()
    chosen = scene.weights.multinomial(ON_OBJECTS + JITTERED, replacement=True, generator=generator)
    visited, jittered = scene.boxes[chosen].split([ON_OBJECTS, JITTERED])
    x, y = (visited[:, :2] + torch.rand(ON_OBJECTS, 2, generator=generator) * ops.sizes(visited)).long().T
    on_objects = guesses[y.clamp(max=rows - 1) * columns + x.clamp(max=columns - 1)]
    boxes = torch.cat([guesses[dense.best(TOP)], on_objects, ops.jitter(jittered, 0.45, generator)])
    boxes = ops.clip(boxes, columns, rows)
    return boxes[ops.sizes(boxes).amin(1) > 0.05]
