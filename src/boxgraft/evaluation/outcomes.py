"""What became of each labelled box and each confident detection."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

import numpy as np

from boxgraft.evaluation.matching import nearest
from boxgraft.evaluation.overlaps import THRESHOLD
from boxgraft.evaluation.records import Records
from boxgraft.evaluation.thresholds import reaching

NEAR = 0.1
"""From this IoU with a box of its class, a wrong detection is a loose box (Hoiem et al., ECCV 2012)."""

Kind = Literal["right", "misnamed", "missed", "repeated", "loose", "unfounded"]


@dataclass(frozen=True)
class Outcome:
    """A TRUTH record, a FOUND record, or both. A repeated or loose detection has the box that it is near."""

    kind: Kind
    truth: np.void | None
    found: np.void | None

    @property
    def labels(self) -> tuple[int | None, int | None]:
        """Its row and column in a confusion matrix, where each labelled box counts once."""
        row = None if self.truth is None or self.kind in ("repeated", "loose") else int(self.truth["label"])
        return row, None if self.found is None else int(self.found["label"])


def outcomes(records: Records, threshold: float) -> list[Outcome]:
    """A class that isn't scored takes part only where it is confused with one that is."""
    return [
        outcome
        for truth, found in records.by_image()
        for outcome in _in_image(truth[~truth["crowd"]], found[reaching(found, threshold)], records.scored)
    ]


def _in_image(truth: np.ndarray, found: np.ndarray, scored: int) -> Iterator[Outcome]:
    found = found[~found["excused"]]
    found = found[np.lexsort((-found["score"], ~found["right"]))]  # the right ones claim their boxes first
    free, known = ~truth["difficult"], truth["label"] < scored
    alike = found["label"][:, None] == truth["label"]
    for one, own, overlap in zip(found, *nearest(found["xyxy"], truth["xyxy"], alike), strict=True):
        counts = one["label"] < scored
        if one["right"]:
            free[own] = False
            if counts:
                yield Outcome("right", truth[own], one)
            continue
        others = (truth["label"] != one["label"]) & free & (known | counts)
        [other], [crossing] = nearest(one["xyxy"][None], truth["xyxy"], others)
        if crossing > THRESHOLD >= overlap:
            free[other] = False
            yield Outcome("misnamed", truth[other], one)
        elif counts and overlap >= NEAR:
            yield Outcome("repeated" if overlap > THRESHOLD else "loose", truth[own], one)
        elif counts:
            yield Outcome("unfounded", None, one)
    yield from (Outcome("missed", box, None) for box in truth[free & known])
