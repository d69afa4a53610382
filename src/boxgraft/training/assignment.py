"""Which object each box stands for, and drawing a batch of boxes with a fixed share of objects."""

from collections.abc import Mapping

import torch
from torch import Tensor

from boxgraft.data import LabelledImage
from boxgraft.structures import ops
from boxgraft.structures.labels import BACKGROUND, IGNORED


def labels_of(image: LabelledImage, label_of: Mapping[str, int]) -> Tensor:
    """The boxes of classes that `label_of` doesn't name are ignored."""
    labels = torch.tensor([label_of.get(name, IGNORED) for name in image.names], dtype=torch.long)
    return labels.masked_fill(torch.tensor(image.ignored), IGNORED)


def assign(boxes: Tensor, truth: Tensor, labels: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """`boxes` and then the labelled ones; the label of each; and the box of the object that it is on.

    A box is on an object if their IoU is 0.5 or more.
    """
    objects, classes = truth[labels >= 0], labels[labels >= 0]
    overlap, owner = ops.best(ops.iou(boxes[:, None], objects))
    assigned, targets = torch.full_like(owner, BACKGROUND), boxes.clone()
    assigned[lies_in(boxes, truth[labels < 0])] = IGNORED
    hit = overlap >= 0.5
    assigned[hit], targets[hit] = classes[owner[hit]], objects[owner[hit]]
    return torch.cat([boxes, objects]), torch.cat([assigned, classes]), torch.cat([targets, objects])


def lies_in(boxes: Tensor, regions: Tensor) -> Tensor:
    return ops.best(ops.share_inside(boxes[:, None], regions))[0] > 0.5


def balanced(labels: Tensor, count: int, positive_share: float, generator: torch.Generator) -> Tensor:
    """The indices of `count` random boxes: objects up to their share, and background for the rest."""
    order = torch.randperm(len(labels), generator=generator).to(labels.device)
    positives = order[labels[order] >= 0][: round(count * positive_share)]
    return torch.cat([positives, order[labels[order] == BACKGROUND][: count - len(positives)]])
