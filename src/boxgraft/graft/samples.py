"""The features that a lesson's images give: of boxes on its examples, and of all that is proposed."""

import math
from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Self

import torch
from PIL import Image
from torch import Tensor
from torch.nn import functional as F
from torchvision.ops import nms

from boxgraft.data import LabelledImage, load_image
from boxgraft.graft.examples import KEPT, Examples
from boxgraft.graft.lookalikes import Lookalikes
from boxgraft.graft.settings import Sampling
from boxgraft.heads.proposer import Proposals, Proposer
from boxgraft.inference.base import NativeBase
from boxgraft.progress import track
from boxgraft.runtime.threads import overlapped
from boxgraft.runtime.views import View
from boxgraft.structures import ops
from boxgraft.training.loop import seeded
from boxgraft.training.prime_sampling import PrimeSampler

TURNS = 3
CROP = 10
"""Patches a side, of the crop in which an example is turned."""
POOR, GOOD = 0.01, 0.3
"""The quality below which a box can't be shown at a usual threshold, and that from which it is an object."""


@dataclass(frozen=True)
class Table:
    """N boxes, by their features."""

    features: Tensor
    details: Tensor
    fold: Tensor
    weight: Tensor
    """In the statistics."""

    def __len__(self) -> int:
        return len(self.fold)

    def __getitem__(self, keep: Tensor) -> Self:
        return type(self)(*(column[keep] for column in vars(self).values()))

    @classmethod
    def join(cls, tables: Sequence[Self]) -> Self:
        return cls(*map(torch.cat, zip(*(vars(table).values() for table in tables), strict=True)))


@dataclass(frozen=True)
class Positives(Table):
    """The n examples of a class in one image weigh the root of n together, since they are much alike."""

    label: Tensor
    view: Tensor
    """0 as it was taught, and then the quarter turns that it was given."""


@dataclass(frozen=True)
class Proposed(Table):
    """One that lies on an example weighs nothing as a negative."""

    boxes: Tensor
    quality: Tensor
    image: Tensor
    doubtful: Tensor
    """Whether it is a negative only if labels are complete."""


@dataclass(frozen=True)
class Samples:
    positives: Positives
    proposed: Proposed


def gather(
    examples: Examples,
    view_at: Callable[[int], View],
    proposer: Proposer | None,
    lookalikes: Lookalikes,
    settings: Sampling,
    seed: int,
) -> Samples:
    tallies = [Counter(image.without_ignored().names) for image in examples.images]
    worths = torch.tensor([sum(math.sqrt(tally[name]) for tally in tallies) for name in examples.counts])
    allowance = (settings.for_class / worths).clamp(max=settings.around_example)
    share = max(2 * settings.negatives // len(examples.images), 2)

    def sampled(index: int) -> tuple[Positives, Proposed]:
        view, image, generator = view_at(index), examples.images[index], seeded(seed, "gather", index)
        labels = torch.tensor([examples.label_of.get(name, -1) for name in image.names], dtype=torch.long)
        labels = labels.masked_fill(torch.tensor(image.ignored), -1)
        folds = torch.tensor(examples.folds[index])
        # Where examples are held out, or may have been skipped, detection is repeated whole.
        measured = (folds != KEPT).any() or (not image.names and index < settings.negatives // 20)
        found = view.propose(proposer, POOR)
        keep = nms(found.boxes, found.quality, 0.6)[: 300 + 2 * len(labels) if measured else share]
        strewn = _strewn(image, min(share, settings.strewn * max(10 // len(examples.images), 1)), generator)
        found = Proposals(
            torch.cat([found.boxes[keep], strewn]), F.pad(found.quality[keep], (0, len(strewn)))
        )
        features = view.features(found.boxes)
        apart, known = _relations(found.boxes, image, labels)
        alike = lookalikes.alike(features) & ((found.quality == 0) | (found.quality > GOOD) & ~known)
        proposed = Proposed(
            features,
            view.details(found.boxes),
            torch.full((len(features),), examples.image_folds[index]),
            found.quality.square().where(found.quality > 0, settings.strewn_weight) * apart,
            view.regressed(found.boxes),
            found.quality,
            torch.full((len(features),), index),
            alike | lookalikes.far(ops.centres(found.boxes) / torch.tensor([image.width, image.height])),
        )
        return _positives(view, image, labels, folds, allowance, generator), proposed

    results = track(
        overlapped(sampled, range(len(examples.images))), "Gathering features", len(examples.images)
    )
    positives, proposed = zip(*results, strict=True)
    return Samples(Positives.join(positives), Proposed.join(proposed))


def _strewn(image: LabelledImage, count: int, generator: torch.Generator) -> Tensor:
    """Boxes near the labelled ones, and of their sizes. A good proposer shows no plain background."""
    if not image.names:
        return torch.zeros(0, 4)
    whole = torch.tensor([float(image.width), image.height])
    near = torch.tensor(image.xyxy)[torch.randint(len(image.names), (count,), generator=generator)]
    sizes = ops.sizes(near).minimum(whole / 2)
    centres = ops.centres(near) + ops.sizes(near) * torch.randn(count, 2, generator=generator)
    return ops.around(centres.clamp(sizes / 2, whole - sizes / 2), sizes)


def _positives(
    view: View,
    image: LabelledImage,
    labels: Tensor,
    folds: Tensor,
    allowance: Tensor,
    generator: torch.Generator,
) -> Positives:
    truth, folds, labels = (each[labels >= 0] for each in (torch.tensor(image.xyxy), folds, labels))
    weights = labels.bincount()[labels].float().rsqrt()
    draws = allowance[labels] * weights
    # Of a class with more boxes than the cap, a random share is drawn.
    each = (draws + torch.rand(len(labels), generator=generator)).long()
    boxes = PrimeSampler().around(
        truth[each > 0], each[each > 0].tolist(), (image.width, image.height), generator
    )
    owner = torch.repeat_interleave(each)
    weights = weights / torch.where(draws < 1, draws, each)
    return Positives(
        view.features(boxes), view.details(boxes), folds[owner], weights[owner], labels[owner], 0 * owner
    )


def _relations(boxes: Tensor, image: LabelledImage, labels: Tensor) -> tuple[Tensor, Tensor]:
    """Which boxes match no example, and which are known for what they are: a part, or of another class."""
    truth, ignored = torch.tensor(image.xyxy), torch.tensor(image.ignored)
    overlaps, inside = ops.iou(boxes[:, None], truth), ops.share_inside(boxes[:, None], truth)
    known = (inside[:, labels >= 0] > 0.7).any(1) | (overlaps[:, (labels < 0) & ~ignored] > 0.5).any(1)
    apart = (overlaps[:, labels >= 0] < 0.35).all(1) & (inside[:, ignored] < 0.5).all(1)
    return apart, known


def turned(
    examples: Examples, scale: int, view_of: Callable[[Image.Image, int], View], most: int, seed: int
) -> list[Positives]:
    """Some examples of each class, cut out with their surroundings, at each quarter turn."""
    places = defaultdict(list)
    for index, image in enumerate(examples.images):
        for number, name in enumerate(image.names):
            if name in examples.counts and not image.ignored[number]:
                places[name].append((index, number))
    chosen = defaultdict(list)
    for label, own in enumerate(places.values()):
        order = torch.randperm(len(own), generator=seeded(seed, "turned", label))
        for index, number in (own[place] for place in order[: math.ceil(most / len(places))].tolist()):
            chosen[index].append(number)

    def views(index: int) -> list[Positives]:
        image, found = examples.images[index], []
        picture, patch = load_image(image.source), math.sqrt(image.width * image.height / scale)
        for number in chosen[index]:
            box = torch.tensor(image.xyxy[number : number + 1])
            side = (1.25 * ops.sizes(box).amax()).clamp(min=CROP * patch)
            region = ops.clip(ops.around(ops.centres(box), side), *picture.size)
            region = torch.cat([region[:, :2].floor(), region[:, 2:].ceil()], 1)
            crop, box = picture.crop(tuple(region[0].tolist())), box - region[:, :2].repeat(1, 2)
            facts = examples.folds[index][number], 1.0, examples.label_of[image.names[number]]
            for turn in range(1, TURNS + 1):
                crop, box = crop.transpose(Image.Transpose.ROTATE_90), ops.turned(box, crop.width)
                view = view_of(crop, CROP * CROP)
                columns = (torch.tensor([value]) for value in (*facts, turn))
                found.append(Positives(view.features(box), view.details(box), *columns))
        return found

    return [one for part in track(overlapped(views, chosen), "Turning examples", len(chosen)) for one in part]


def frozen_means(base: NativeBase, images: Sequence[LabelledImage], scale: int) -> dict[str, Tensor]:
    """The mean RoI feature of each class's boxes, with no adapter."""
    by_class = defaultdict(list)
    for image in (one.without_ignored() for one in images if not one.ignored.all()):
        features = base.view(image, scale, None).features(torch.tensor(image.xyxy))
        for name, feature in zip(image.names, features, strict=True):
            by_class[name].append(feature)
    return {name: torch.stack(own).mean(0) for name, own in by_class.items()}
