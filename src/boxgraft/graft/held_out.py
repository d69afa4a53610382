"""What detection gives on examples that the head was fitted without: the figures, and the calibration."""

import math
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import fmean

import torch

from boxgraft.data import Dataset
from boxgraft.defaults import THRESHOLD
from boxgraft.evaluation import Evaluation, evaluate
from boxgraft.evaluation.matching import match, nearest
from boxgraft.graft.coverage import Coverage
from boxgraft.graft.settings import GraftSettings
from boxgraft.graft.trials import ELSEWHERE, Trial
from boxgraft.heads.proposer import Proposals

LOWEST = 0.1
"""Of a pivot."""


@dataclass(frozen=True)
class HeldOut:
    pivot: float
    floor: float
    """For the head. Where examples are much alike, it keeps the classes silent on unrelated pictures."""
    coverage: Coverage
    """Unless it is complete, finding something unboxed counts neither way."""
    evaluation: Evaluation | None
    """None if no example could be held out."""
    taken: dict[str, Counter[str]]
    """For each class, the names under which its examples were shown."""

    @staticmethod
    def of(
        trials: Sequence[Trial], names: Sequence[str], coverage: Coverage, settings: GraftSettings
    ) -> HeldOut:
        calibration, floor = settings.calibration, settings.head.floor
        examples = sum(len(trial.image.without_ignored().names) for trial in trials)
        if examples == 0:
            return HeldOut(calibration.prior, floor, coverage, None, {})
        own = (
            _break_even(trials, names, examples)
            if coverage.complete
            else calibration.share * _mean_score(trials)
        )
        trust = examples / (examples + calibration.prior_weight)
        pivot = min(max(calibration.prior + trust * (own - calibration.prior), LOWEST), calibration.highest)
        floor += trust * max(_mean_likeness(trials) - calibration.margin - floor, 0)

        detections, taken = [], defaultdict[str, Counter[str]](Counter)
        for trial in trials:
            found, image = trial.detections(pivot), trial.image
            place, overlap = nearest(found.xyxy, image.xyxy)
            detections.append(found if coverage.complete else found[overlap > ELSEWHERE])
            for number in ((overlap > 0.5) & (found.scores >= THRESHOLD)).nonzero()[0].tolist():
                if not image.ignored[place[number]]:
                    taken[image.names[place[number]]][found.names[number]] += 1
        scored = evaluate(Dataset(trial.image for trial in trials), detections, base=[], novel=names)
        return HeldOut(pivot, floor, coverage, scored, taken)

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


def _break_even(trials: Sequence[Trial], names: Sequence[str], examples: int) -> float:
    """The raw score at which precision equals recall. F1 is near its best there, and it is far steadier."""
    scores = [0.0] * (examples + 1)
    for trial in trials:
        found = trial.detections(THRESHOLD).only(names)
        scores += found.scores[~match(found, trial.image).excused].tolist()
    return sum(sorted(scores, reverse=True)[examples - 1 : examples + 1]) / 2


def _mean_score(trials: Sequence[Trial]) -> float:
    """Of the examples that are found. No unboxed instance bears on it."""
    found = [(trial.detections(THRESHOLD), trial.image) for trial in trials]
    return fmean([score for one, image in found for score in one.scores[match(one, image).right]] or [0])


def _mean_likeness(trials: Sequence[Trial]) -> float:
    """Of the proposals that detection would keep for the examples."""
    values = []
    for trial in trials:
        quality, index = Proposals(trial.boxes, trial.quality).matching(
            torch.tensor(trial.image.without_ignored().xyxy)
        )
        values += trial.likeness[index[quality > 0]].tolist()
    return fmean(values or [0])
