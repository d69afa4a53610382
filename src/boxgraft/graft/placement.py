"""Where a lesson goes: on a branch that already finds its examples, or on a new one tuned to them."""

import math
from collections import Counter, defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from statistics import fmean

import torch

from boxgraft.data import Dataset, LabelledImage
from boxgraft.errors import BoxgraftError
from boxgraft.graft.negatives import plain_background
from boxgraft.heads.proposer import Proposer
from boxgraft.inference.families import view_of
from boxgraft.inference.model import Branch, Model
from boxgraft.runtime.extractor import Extractor
from boxgraft.runtime.threads import overlapped
from boxgraft.runtime.views import FeatureMaps, View
from boxgraft.structures import ops
from boxgraft.training.proposers import train_proposer
from boxgraft.training.scale import choose_scale
from boxgraft.training.scenes import Scene
from boxgraft.training.schedule import Schedule

TIGHT, GOOD = 0.65, 0.3
"""A proposer finds an example if it has a box of this IoU with it, and of this quality."""
JOIN_SHARE, JOIN_IOU = 0.85, 0.77
"""A lesson joins a branch that finds this share of each class, and whose best boxes have this mean IoU."""
RETURN_SHARE = 0.7
"""Classes that come back stay on their branch if it finds this share of the examples, however loosely."""
TRIED_ON = 12
"""Images, besides one for each class."""
BATCH, MOST_STEPS = 2, 450
BACKGROUND_WEIGHT = 0.3


@dataclass(frozen=True)
class Placement:
    model: Model
    """With the new branch, if one was opened."""
    branch: int
    view_at: Callable[[int], View]
    """Each of the lesson's images, by its index, at the branch's scale."""
    steps: int


@dataclass(frozen=True)
class Fit:
    """How a proposer does on a lesson's examples."""

    share: float
    """Of the examples found, as a mean over classes."""
    roughly: float
    """The same, at the IoU of 0.5 that makes a detection right."""
    suffices: bool


def place(
    model: Model,
    images: Sequence[LabelledImage],
    counts: Mapping[str, int],
    steps: int | None,
    seed: int,
) -> Placement:
    """With `steps`, a new branch is tuned for that many, whether or not the examples need it."""
    if model.rcnn:
        if steps:
            raise BoxgraftError("a graft on a `defrcn` model tunes nothing: leave out the steps, or use niff")
        return Placement(model, 0, lambda index: view_of(model, images[index], model.branches[0].patches), 0)
    extractor = Extractor(model.base.backbone)
    examples = [image.without_ignored() for image in Dataset(images).only(counts)]
    wanted = choose_scale(examples, model.base.lowest)
    own = {number for name in counts if name in model.taught for number in model.taught[name].branches}
    scales = {wanted, *(model.branches[number].patches for number in own)}
    scales |= {branch.patches for branch in model.branches[1:] if wanted / 2 <= branch.patches <= 4 * wanted}
    trial = _trial_images(examples, counts)
    trials = {patches: FeatureMaps(trial, extractor, patches) for patches in scales}

    start = Branch(wanted, model.base.general)
    fits = {}
    # A class that comes back tries its own branches first, so that it needn't run on one more.
    for number in sorted(range(len(model.branches)), key=lambda number: number not in own):
        branch = model.branches[number]
        if branch.patches in trials:
            fits[number] = _try(branch.proposer, trials[branch.patches])
            stays = _at_home(model, number, counts) and fits[number].roughly >= RETURN_SHARE
            if steps is None and (stays or fits[number].suffices):
                return Placement(
                    model, number, FeatureMaps(images, extractor, branch.patches).prepare().view, 0
                )

    fit = _try(start.proposer, trials[wanted]).share
    for number, other in fits.items():
        # A branch from the same domain is the better start. The base's is not: it shuns what it never met.
        if number > 0 and other.share > fit:
            start, fit = model.branches[number], other.share
    maps = FeatureMaps(images, extractor, start.patches).prepare()
    schedule = _schedule(sum(counts.values()), fit, steps)
    proposer = _tune(start.proposer, model, maps, schedule, seed)
    model = replace(model, branches=(*model.branches, Branch(start.patches, proposer)))
    return Placement(model, len(model.branches) - 1, maps.view, schedule.steps)


def _at_home(model: Model, branch: int, counts: Mapping[str, int]) -> bool:
    """Whether every class is on this branch, and brings no more examples than it has had.

    So few would tune no better proposer, so where the two disagree the boxes are the likelier to be loose.
    """
    return all(
        (old := model.taught.get(name)) and branch in old.branches and count <= old.features.count
        for name, count in counts.items()
    )


def _trial_images(examples: Sequence[LabelledImage], counts: Mapping[str, int]) -> list[LabelledImage]:
    boxed = [image for image in examples if image.names]
    firsts = [next(image for image in boxed if name in image.names) for name in counts]
    return list(dict.fromkeys([*firsts, *boxed[:: math.ceil(len(boxed) / TRIED_ON)]]))


def _try(proposer: Proposer | None, maps: FeatureMaps) -> Fit:
    found, rough, overlaps = defaultdict(list), defaultdict(list), defaultdict(list)
    proposed = overlapped(lambda index: maps.view(index).propose(proposer), range(len(maps)))
    for image, proposals in zip(maps.images, proposed, strict=True):
        truth = torch.tensor(image.xyxy)
        iou = ops.iou(truth[:, None], proposals.boxes)
        hits = ((iou > TIGHT) & (proposals.quality > GOOD)).any(1)
        quality, best = proposals.matching(truth)
        for number, name in enumerate(image.names):
            found[name].append(bool(hits[number]))
            rough[name].append(bool(quality[number] > GOOD))
            overlaps[name].append(float(iou[number, best[number]]) if quality[number] else 0)
    shares = [fmean(each) for each in found.values()]
    suffices = min(shares) >= JOIN_SHARE and min(map(fmean, overlaps.values())) >= JOIN_IOU
    return Fit(fmean(shares), fmean(map(fmean, rough.values())), suffices)


def _schedule(boxes: int, fit: float, steps: int | None) -> Schedule:
    """Longer and bolder the more examples there are, and the more of them the proposer misses."""
    need = min(max((0.95 - fit) / 0.6, 0.0), 1.0)
    if steps is None:
        steps = min(round(math.sqrt(boxes) * (10 + 12 * need + 14 * need**2)), MOST_STEPS)
    return Schedule(steps, 8e-4 + 2.2e-3 * need**2, BATCH)


def _tune(start: Proposer | None, model: Model, maps: FeatureMaps, schedule: Schedule, seed: int) -> Proposer:
    """Every labelled box trains the proposer, whatever its class, and rare classes weigh more."""
    assert start and model.base.general
    if schedule.steps == 0:
        return start
    boxes = Counter(name for image in maps.images for name in image.names)
    usual = boxes.total() / len(boxes)
    weight_of = {name: math.sqrt(usual / count) for name, count in boxes.items()}
    background = plain_background(maps, model.base.general, model.base.statistics.background.mean)
    epoch = [
        index
        for index, image in enumerate(maps.images)
        for _ in range(max(round(math.sqrt(sum(weight_of[name] for name in image.names))), 1))
    ]

    def scene(index: int) -> Scene:
        return Scene.of(
            maps.view(index), maps.images[index], BACKGROUND_WEIGHT * background(index), weight_of
        )

    return train_proposer(start, scene, epoch, schedule, seed=seed, title="Tuning a proposer")
