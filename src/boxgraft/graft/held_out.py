"""What detection gives on examples that the head was fitted without: the figures, and the calibration."""

import math
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Tensor

from boxgraft.data import Dataset, LabelledImage
from boxgraft.defaults import THRESHOLD
from boxgraft.evaluation import Evaluation, evaluate
from boxgraft.evaluation.matching import match, nearest
from boxgraft.graft.settings import Calibration
from boxgraft.inference.domain import calibrated
from boxgraft.inference.merging import merge, merged
from boxgraft.inference.pipeline import FAINTEST
from boxgraft.structures import Detections, ops
from boxgraft.structures.results import Result

ELSEWHERE = 0.3
"""A box whose IoU with every labelled one is lower lies on something unboxed."""
SKIPPED = 0.35
"""Labels are incomplete if this share of the things that pass for examples is unboxed."""
SEVERAL = 3
"""So many such things in the pictures without boxes are no false alarms."""
LOWEST, HIGHEST = 0.15, 0.6
"""Of a pivot."""


@dataclass(frozen=True)
class Trial:
    """The proposals in one image, under a head that was fitted without the boxes that count in it."""

    image: LabelledImage
    names: list[str]
    boxes: Tensor
    quality: Tensor
    probabilities: Tensor
    unseen: bool
    """Whether the proposer has not met them either. Only then are they like those of a new image."""

    def detections(self, pivot: float) -> Detections:
        scores = calibrated((self.probabilities * self.quality[:, None]).sqrt(), torch.tensor(pivot))
        boxes, scores, labels = merged(Result.over(FAINTEST, self.boxes, self.probabilities, scores)).found
        return Detections(boxes.numpy(), scores.numpy(), [self.names[label] for label in labels.tolist()])


@dataclass(frozen=True)
class HeldOut:
    pivot: float
    complete: bool
    """Whether every instance seems to be boxed. If not, finding something unboxed counts neither way."""
    skipped: bool
    """Whether the pictures without boxes seem to have been skipped, rather than to hold nothing."""
    evaluation: Evaluation | None
    """None if no example could be held out."""
    taken: dict[str, Counter[str]]
    """For each class, the names under which its examples were shown."""

    @staticmethod
    def of(
        trials: Sequence[Trial], names: Sequence[str], calibration: Calibration, complete: bool | None
    ) -> "HeldOut":
        boxed, unboxed, in_empty = _passing(trials, names)
        if complete is None:
            complete = boxed > 0 and unboxed < SKIPPED * (boxed + unboxed + 1)
        skipped = not complete or in_empty >= SEVERAL
        trials = [trial for trial in trials if trial.unseen]
        total, count = calibration.prior * calibration.prior_weight, calibration.prior_weight
        for trial in trials:
            found = trial.detections(THRESHOLD)
            total += calibration.share * float(found.scores[match(found, trial.image).right].sum())
            count += len(trial.image.without_ignored().names)
        if count == calibration.prior_weight:
            return HeldOut(calibration.prior, complete, skipped, None, {})
        pivot = min(max(total / count, LOWEST), HIGHEST)

        detections, taken = [], defaultdict[str, Counter[str]](Counter)
        for trial in trials:
            found, image = trial.detections(pivot), trial.image
            place, overlap = nearest(found.xyxy, image.xyxy)
            detections.append(found if complete else found[overlap > ELSEWHERE])
            for number in ((overlap > 0.5) & (found.scores >= THRESHOLD)).nonzero()[0].tolist():
                if not image.ignored[place[number]]:
                    taken[image.names[place[number]]][found.names[number]] += 1
        scored = evaluate(Dataset(trial.image for trial in trials), detections, base=[], novel=names)
        return HeldOut(pivot, complete, skipped, scored, taken)

    @property
    def accuracy(self) -> float:
        """The mean of AP50 and F1, which is steadier than either on a few examples."""
        return (self.evaluation.overall.ap50 + self.evaluation.overall.f1) / 2 if self.evaluation else 0

    def clearly_below(self, f1: float) -> bool:
        """By more than a standard error."""
        if self.evaluation is None:
            return False
        point = self.evaluation.overall.at_threshold
        boxes = point.right + point.missed
        own = (point.f1 / 100 * boxes + 1) / (boxes + 2)  # so that the error is never nil
        return point.f1 / 100 + math.sqrt(own * (1 - own) / boxes) < f1


def _passing(trials: Sequence[Trial], names: Sequence[str]) -> list[int]:
    """How many things pass for a typical example: boxed, unboxed, and of those, in pictures without boxes.

    Held-out examples act as spies (Liu et al., 2002), since an unboxed instance is judged as they are.
    """
    spies, unboxed, in_empty = ([torch.zeros(0, 2)] for _ in range(3))
    met = set()
    for trial in trials:
        probability = trial.probabilities[:, torch.tensor([name in names for name in trial.names])].sum(1)
        scores = (probability * trial.quality).sqrt()
        index, kept = merge(trial.boxes, scores, torch.zeros(len(scores), dtype=torch.long))
        index = index[kept == scores[index]]  # not the parts of objects
        verdicts = torch.stack([probability[index], trial.quality[index]], 1)
        overlaps = ops.iou(trial.boxes[index, None], torch.tensor(trial.image.xyxy))
        spies.append(verdicts[(overlaps[:, ~torch.tensor(trial.image.ignored)] > 0.5).any(1)])
        # An image whose examples are in several folds comes several times, and counts once.
        if id(trial.image.source) not in met:
            met.add(id(trial.image.source))
            unboxed.append(verdicts[(overlaps < ELSEWHERE).all(1)])
            in_empty += [] if trial.image.names else [verdicts]
    if len(boxed := torch.cat(spies)) == 0:
        return [0, 0, 0]
    # A proposer is surer of the boxes that it was trained on, so less is asked of the quality.
    bar = boxed.median(0).values * torch.tensor([0.97, 0.6])
    return [int((torch.cat(each) >= bar).all(1).sum()) for each in (spies, unboxed, in_empty)]
