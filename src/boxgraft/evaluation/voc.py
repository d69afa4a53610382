"""Average precision at IoU 0.5 by the rule of the VOC 2007 development kit.

The kit adds 1 to widths and heights because its corners are pixel indices. Boxes here are continuous, so
plain IoU gives the same numbers.
"""

import numpy as np
from numpy.typing import NDArray

from boxgraft.evaluation.overlaps import THRESHOLD, iou, mostly_inside


def voc_scores(truth: np.ndarray, found: np.ndarray) -> dict[str, float]:
    """`ap50` and `recall` from the records of one class, which has a box that counts."""
    wanted = np.count_nonzero(~(truth["difficult"] | truth["crowd"]))
    right = _verdicts(truth, found[np.argsort(-found["score"], kind="stable")])
    hits = np.cumsum(right)
    precision = hits / np.arange(1, len(hits) + 1)
    # Whole numbers, because in floats 3 hits of 10 fall short of the recall point 3 * 0.1.
    points = [precision[hits * 10 >= point * wanted].max(initial=0) for point in range(11)]
    return {"ap50": float(np.mean(points)), "recall": float(right.sum() / wanted)}


def _verdicts(truth: np.ndarray, ranked: np.ndarray) -> NDArray[np.bool_]:
    """Right or wrong for each detection in order, leaving out those that are neither."""
    right = np.zeros(len(ranked), bool)
    excused = np.zeros(len(ranked), bool)
    for image in np.intersect1d(truth["image"], ranked["image"]):
        here = np.flatnonzero(ranked["image"] == image)
        right[here], excused[here] = _match(truth[truth["image"] == image], ranked["xyxy"][here])
    return right[~excused]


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
