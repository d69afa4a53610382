"""The features that a lesson's images give: of its examples, and of everything else in them."""

import math
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, fields
from statistics import median
from typing import Self

import torch
from torch import Tensor
from torchvision.ops import nms

from boxgraft.data import LabelledImage
from boxgraft.heads.proposer import Proposals, Proposer
from boxgraft.inference.classifier import Classifier
from boxgraft.progress import track
from boxgraft.runtime.threads import overlapped
from boxgraft.runtime.views import View
from boxgraft.structures import ops
from boxgraft.training.prime_sampling import PrimeSampler

RANK = 16
"""The directions that a taught class's statistics keep."""
AROUND_EXAMPLE = 40
FOR_CLASS, OTHERS = 400, 4000
"""Caps on the boxes gathered, so that a large lesson takes little more memory than a modest one."""

SMALL = 1 / 25
"""A class whose boxes take less of their images than this may also come in far wider scenes."""

UNKNOWN, PART, SOMETHING_ELSE = -1, -2, -3
"""Labels of boxes that match no example. An unknown one may be an example that nobody boxed."""


@dataclass(frozen=True)
class Samples:
    """N boxes, by their features."""

    features: Tensor
    details: Tensor
    label: Tensor
    quality: Tensor
    size: Tensor
    """The side of a square of the same area, in patches."""
    image: Tensor
    example: Tensor
    """The number of the labelled box that it lies on, if its label is a class."""

    def __len__(self) -> int:
        return len(self.label)

    def __getitem__(self, keep: Tensor) -> Self:
        return type(self)(*(getattr(self, field.name)[keep] for field in fields(self)))

    def verdicts(self, classifier: Classifier) -> tuple[Tensor, Tensor]:
        """Each box's best score, and the model's label that gets it."""
        probabilities = classifier.probabilities(self.features, self.details.__getitem__)
        scores, winners = classifier.scores(probabilities, self.quality).max(1)
        return scores, winners

    @classmethod
    def join(cls, tables: Sequence[Self]) -> Self:
        return cls(*(torch.cat([getattr(one, field.name) for one in tables]) for field in fields(cls)))


@dataclass(frozen=True)
class Evidence:
    names: list[str]
    """A label is a place in this list."""
    counts: list[int]
    """Of each class's labelled boxes."""
    worths: list[float]
    """The same, where n boxes in one image count as the root of n, since they are much alike."""
    frames: list[int]
    """Each class's `Graft.frame`."""
    positives: Samples
    """Several boxes on each example, by prime sampling."""
    examples: Samples
    """Each example as detection would see it: its best proposal, of no quality if there is none."""
    others: Samples
    """Distinct proposals that match no example."""


def gather(
    images: Sequence[LabelledImage],
    view_at: Callable[[int], View],
    counts: Mapping[str, int],
    proposer: Proposer | None,
    generator: torch.Generator,
) -> Evidence:
    """`counts` has the classes to learn. The boxes of any other class are known to be something else."""
    label_of = {name: label for label, name in enumerate(counts)}
    tallies = [Counter(image.without_ignored().names) for image in images]
    worths = [sum(math.sqrt(tally[name]) for tally in tallies) for name in counts]
    allowance = (FOR_CLASS / torch.tensor(worths)).clamp(max=AROUND_EXAMPLE)
    positives, examples, others, seen = [], [], [], 0
    views = overlapped(lambda index: (view := view_at(index), view.propose(proposer)), range(len(images)))
    for index, (view, found) in enumerate(track(views, "Gathering features", len(images))):
        image = images[index]
        labels = torch.tensor([label_of.get(name, SOMETHING_ELSE) for name in image.names], dtype=torch.long)
        others.append(_others(view, image, index, labels, found, max(OTHERS // len(images), 1), generator))

        wanted = (labels >= 0) & ~torch.tensor(image.ignored)
        truth, labels = torch.tensor(image.xyxy)[wanted], labels[wanted]
        draws = allowance[labels] / labels.bincount()[labels].sqrt()
        # Of a class with more boxes than the cap, a random share is drawn.
        keep = torch.rand(len(labels), generator=generator) < draws
        truth, labels, draws = truth[keep], labels[keep], draws[keep]
        if len(truth) == 0:
            continue
        numbers = seen + torch.arange(len(truth))
        seen += len(truth)
        quality, match = found.matching(truth)
        boxes = torch.where(quality[:, None] > 0, found.boxes[match], truth) if len(found.boxes) else truth
        examples.append(_samples(view, boxes, labels, quality, index, numbers))

        each = draws.round().clamp(min=1).long()
        boxes = PrimeSampler().around(truth, each.tolist(), (image.width, image.height), generator)
        owner = torch.repeat_interleave(each)
        positives.append(_samples(view, boxes, labels[owner], quality[owner], index, numbers[owner]))
    frames = [_frame(images, name) for name in counts]
    return Evidence(
        list(counts), list(counts.values()), worths, frames, *map(Samples.join, (positives, examples, others))
    )


def _frame(images: Sequence[LabelledImage], name: str) -> int:
    boxes = [
        (image.width * image.height, float((box[2:] - box[:2]).prod()))
        for image in images
        for box, each in zip(image.xyxy, image.names, strict=True)
        if each == name
    ]
    small = median(area / pixels for pixels, area in boxes) < SMALL
    return max(pixels for pixels, _ in boxes) if small else 0


def _others(
    view: View,
    image: LabelledImage,
    index: int,
    labels: Tensor,
    found: Proposals,
    most: int,
    generator: torch.Generator,
) -> Samples:
    truth, ignored = torch.tensor(image.xyxy), torch.tensor(image.ignored)
    distinct = nms(found.boxes, found.quality, 0.45)
    boxes, quality = found.boxes[distinct], found.quality[distinct]
    overlaps, inside = ops.iou(boxes[:, None], truth), ops.share_inside(boxes[:, None], truth)
    examples = (labels >= 0) & ~ignored

    kind = torch.full((len(boxes),), UNKNOWN)
    kind[ops.best(inside[:, examples])[0] > 0.7] = PART
    kind[ops.best(overlaps[:, labels < 0])[0] > 0.5] = SOMETHING_ELSE
    apart = (ops.best(overlaps[:, examples])[0] < 0.35) & (ops.best(inside[:, ignored])[0] < 0.5)
    lots = quality * (1 + torch.rand(len(boxes), generator=generator)) * apart
    keep = lots.topk(min(int(apart.sum()), most)).indices
    return _samples(view, boxes[keep], kind[keep], quality[keep], index, torch.full_like(keep, -1))


def _samples(
    view: View, boxes: Tensor, label: Tensor, quality: Tensor, image: int, example: Tensor
) -> Samples:
    size = ops.area(boxes * view.patches_per_pixel).sqrt()
    where = torch.full_like(label, image)
    return Samples(view.features(boxes), view.details(boxes), label, quality, size, where, example)


def folds(samples: Samples, count: int) -> Tensor:
    """A fold for each of one class's examples. An image stays in one fold, unless there is just one."""
    groups = samples.image if len(samples.image.unique()) > 1 else samples.example
    return groups.unique(return_inverse=True)[1] % count
