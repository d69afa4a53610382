"""Precision, recall and F1 of the detections that a threshold lets through."""

from dataclasses import dataclass
from numbers import Real

import numpy as np

from boxgraft.errors import BoxgraftError
from boxgraft.evaluation.matching import ranking


@dataclass(frozen=True)
class OperatingPoint:
    """What the detections that score `threshold` or more come to. Shares are in percent."""

    precision: float
    """It is 0 if there are no detections."""
    recall: float
    f1: float
    threshold: float
    right: int
    wrong: int
    missed: int

    @staticmethod
    def at(threshold: float, found: np.ndarray, wanted: int) -> OperatingPoint:
        """From FOUND records, where so many labelled boxes count."""
        shown = found[reaching(found, threshold) & ~found["excused"]]
        right = int(shown["right"].sum())
        precision, recall = 100 * right / max(len(shown), 1), 100 * right / wanted
        f1 = 200 * right / (len(shown) + wanted)
        return OperatingPoint(precision, recall, f1, threshold, right, len(shown) - right, wanted - right)

    @staticmethod
    def best(found: np.ndarray, wanted: int) -> OperatingPoint:
        """The point with the highest F1. Of the thresholds that give it, it names a short one."""
        found = found[~found["excused"]]
        found = found[ranking(found["score"])]
        if not len(found):
            return OperatingPoint.at(0.0, found, wanted)
        scores = np.append(found["score"], -np.inf)
        f1 = np.cumsum(found["right"]) / (np.arange(1, len(scores)) + wanted)
        last = np.where(scores[:-1] > scores[1:], f1, -1).argmax()  # No threshold parts equal scores.
        return OperatingPoint.at(_roundest(scores[last + 1], scores[last]), found, wanted)


def reaching(found: np.ndarray, threshold: float) -> np.ndarray:
    """Which FOUND records `detect` would show. Like it, this compares in single precision."""
    return found["score"].astype(np.float32) >= np.float32(threshold)


def checked(threshold: object) -> float:
    if not (isinstance(threshold, Real) and 0 <= float(threshold) <= 1):
        raise BoxgraftError(f"the threshold must be a number from 0 to 1, not {threshold!r}")
    return float(threshold)


def _roundest(hidden: float, shown: float) -> float:
    """A threshold between two scores that is short enough to print and to type."""
    rounded = (round(float(max(hidden, 0) + shown) / 2, digits) for digits in range(1, 9))
    return next((one for one in rounded if np.float32(hidden) < np.float32(one) <= shown), float(shown))
