"""Whether a lesson's labels box every instance."""

from collections.abc import Sequence
from dataclasses import dataclass

import torch

from boxgraft.data import LabelledImage
from boxgraft.graft.samples import GOOD
from boxgraft.graft.trials import ELSEWHERE, Trial
from boxgraft.inference.merging import merge
from boxgraft.structures import ops

SEVERAL = 3
"""So many things that pass for examples, in the pictures without boxes, are no false alarms."""
SELDOM = 4
"""Nor is one for so many of those pictures. About half of all instances pass."""


@dataclass(frozen=True)
class Coverage:
    complete: bool
    """Whether every instance seems to be boxed. With no example to hold out, that is not assumed."""
    skipped: bool
    """Whether the pictures without boxes seem to have been skipped, rather than to hold nothing."""

    @staticmethod
    def of(trials: Sequence[Trial], names: Sequence[str], share: float) -> Coverage:
        boxed, unboxed, in_empty = _passing(trials, names)
        complete = boxed > 0 and unboxed < share * (boxed + unboxed + 1)
        empty = sum(not trial.image.names for trial in trials)
        return Coverage(complete, not complete or in_empty >= min(SEVERAL, empty / SELDOM) > 0)

    def doubts(self, image: LabelledImage) -> bool:
        """Whether it may hold instances that are not boxed."""
        return not self.complete if image.names else self.skipped


DOUBTED = Coverage(complete=False, skipped=True)


def _passing(trials: Sequence[Trial], names: Sequence[str]) -> list[int]:
    """How many things pass for a typical example: boxed, unboxed, and of those, in pictures without boxes.

    Held-out examples act as spies (Liu et al., 2002), since an unboxed instance is judged as they are.
    """
    spies, unboxed, in_empty = ([torch.zeros(0, 3)] for _ in range(3))
    met = set()
    for trial in trials:
        probability = trial.probabilities[:, torch.tensor([name in names for name in trial.names])].sum(1)
        scores = (probability * trial.quality).sqrt()
        index, kept = merge(trial.boxes, scores, torch.zeros(len(scores), dtype=torch.long))
        index = index[kept == scores[index]]  # not the parts of objects
        verdicts = torch.stack([probability[index], trial.quality[index], trial.likeness[index]], 1)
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
    bar = boxed[:, :2].median(0).values * torch.tensor([0.97, 0.6])
    # Where the examples score poorly, mistakes would pass too, so these counts are of clear objects only.
    clear = bar.maximum(torch.tensor([0, GOOD]))
    # A picture may be left empty to show a look-alike, which is less like the class than any example.
    shown = torch.cat(in_empty)
    groups = (boxed, clear), (torch.cat(unboxed), clear), (shown[shown[:, 2] >= boxed[:, 2].min()], bar)
    return [int((each[:, :2] >= least).all(1).sum()) for each, least in groups]
