"""Matching boxes to labelled ones, by the rule of the VOC 2007 development kit.

The kit adds 1 to widths and heights because its corners are pixel indices. Boxes here are continuous, so
plain IoU gives the same numbers.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray

from boxgraft.data import LabelledImage, name_key
from boxgraft.evaluation.overlaps import THRESHOLD, Boxes, iou, mostly_inside
from boxgraft.structures import Detections


@dataclass(frozen=True)
class Matches:
    """The verdict on each detection in one image. One that is neither right nor excused is wrong."""

    box: NDArray[np.intp]
    """The place of the labelled box that it found, or -1 if it is not right."""
    excused: NDArray[np.bool_]
    """It lies on a difficult box or in a crowd, and counts neither way."""

    @property
    def right(self) -> NDArray[np.bool_]:
        return self.box >= 0


def match(found: Detections, image: LabelledImage) -> Matches:
    """Better scores claim their boxes first, so the verdicts hold at every threshold."""
    box, excused = np.full(len(found), -1, np.intp), np.zeros(len(found), bool)
    said, labelled = (np.array([name_key(name) for name in one.names], object) for one in (found, image))
    order = ranking(found.scores)
    for key in set(said) & set(labelled):
        here, own = order[said[order] == key], np.flatnonzero(labelled == key)
        ranked, truth, crowd = found.xyxy[here].astype(np.float64), image.xyxy[own], image.crowd[own]
        best, overlap = nearest(ranked, truth, ~crowd)
        difficult = (overlap > THRESHOLD) & image.difficult[own[best]]
        claims = np.flatnonzero((overlap > THRESHOLD) & ~difficult)
        first = claims[np.unique(best[claims], return_index=True)[1]]  # A second hit is wrong.
        box[here[first]] = own[best[first]]
        # VOC has no crowds. As in COCO, one excuses the wrong detections that lie mostly inside it.
        excused[here] = difficult | (mostly_inside(ranked, truth[crowd]).any(1) & (box[here] < 0))
    return Matches(box, excused)


def nearest(boxes: Boxes, truth: Boxes, allowed: ArrayLike = True) -> tuple[NDArray[np.intp], Boxes]:
    """For each box, the place of the `allowed` one in `truth` that it overlaps most, and their IoU.

    The place means nothing where the IoU is 0.
    """
    if not len(truth):
        return np.zeros(len(boxes), np.intp), np.zeros(len(boxes))
    overlaps = np.where(allowed, iou(boxes, truth.astype(boxes.dtype)), 0)
    return overlaps.argmax(1), overlaps.max(1)


def ranking(scores: NDArray[np.floating]) -> NDArray[np.intp]:
    """The best score first, and equal ones in their order."""
    return np.argsort(-scores, kind="stable")
