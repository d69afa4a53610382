"""Average precision at IoU 0.5 by the rule of the VOC 2007 development kit.

The kit adds 1 to widths and heights because its corners are pixel indices. Boxes here are continuous, so
plain IoU gives the same numbers.
"""

import numpy as np
from numpy.typing import NDArray

from boxgraft.evaluation.overlaps import THRESHOLD, iou, mostly_inside


def judged(truth: np.ndarray, found: np.ndarray) -> np.ndarray:
    """The detections of one class, each marked as right, as excused, or as neither and so wrong."""
    found, order = found.copy(), _ranking(found)
    images = found["image"][order]
    for image in np.intersect1d(truth["image"], images):
        here = order[images == image]
        verdicts = _match(truth[truth["image"] == image], found["xyxy"][here])
        found["right"][here], found["excused"][here] = verdicts
    return found


def voc_scores(found: np.ndarray, wanted: int) -> dict[str, float]:
    """`ap50` and `recall` from the judged detections of a class with so many boxes that count."""
    return {
        "ap50": float(precision_curve(found, wanted, 10).mean()),
        "recall": float(found["right"].sum() / wanted),
    }


def precision_curve(found: np.ndarray, wanted: int, steps: int) -> NDArray[np.float64]:
    """The best precision at each recall from 0 to 1, or beyond it, in so many steps."""
    found = found[~found["excused"]]
    hits = np.cumsum(found["right"][_ranking(found)])
    precision = hits / np.arange(1, len(hits) + 1)
    # Whole numbers, because in floats 3 hits of 10 fall short of the recall point 3 * 0.1.
    return np.array([precision[hits * steps >= step * wanted].max(initial=0) for step in range(steps + 1)])


def _ranking(found: np.ndarray) -> NDArray[np.intp]:
    return np.argsort(-found["score"], kind="stable")


def _match(truth: np.ndarray, ranked: NDArray[np.float64]) -> tuple[NDArray[np.bool_], NDArray[np.bool_]]:
    """Which detections in one image are right, and which are excused."""
    boxes, crowd = truth["xyxy"], truth["crowd"]
    overlaps = np.where(crowd, 0, iou(ranked, boxes))
    best = overlaps.argmax(axis=1)
    matched = overlaps.max(axis=1) > THRESHOLD
    difficult = matched & truth["difficult"][best]
    claims = np.flatnonzero(matched & ~difficult)
    right = np.zeros(len(ranked), bool)
    right[claims[np.unique(best[claims], return_index=True)[1]]] = True  # A second hit is wrong.

    # VOC has no crowds. As in COCO, one excuses the wrong detections that lie mostly inside it.
    in_crowd = mostly_inside(ranked, boxes[crowd]).any(axis=1)
    return right, difficult | (in_crowd & ~right)
