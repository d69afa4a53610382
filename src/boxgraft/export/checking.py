"""Whether an exported graph finds what `detect` does.

The two round otherwise, so scores differ a little, and of two nearly equal boxes the other may win.
"""

from collections.abc import Callable, Iterable, Iterator

import numpy as np
from PIL import Image

from boxgraft.errors import BoxgraftError
from boxgraft.evaluation.overlaps import iou
from boxgraft.export.running import Exported
from boxgraft.export.stages import Staged
from boxgraft.runtime.synthetic import synthetic
from boxgraft.structures import Detections

Detect = Callable[[Image.Image, float], Detections]

SIZES = ((320, 240), (150, 290), (64, 64))
BEST = 15
"""Of each side's boxes in a picture, so many are sought on the other side."""
OVERLAP, SCORES_APART = 0.5, 0.1
LEAST_SHARE = 0.75


def trials(size: tuple[int, int] | None) -> list[Image.Image]:
    """A crowded picture, a nearly empty one and a blank one, of this size or of several."""
    crowded, sparse, blank = (size or usual for usual in SIZES)
    return [synthetic(0, crowded), synthetic(2, sparse), Image.new("RGB", blank, "grey")]


def check(exported: Exported | Staged, detect: Detect, pictures: Iterable[Image.Image]) -> None:
    """Raise unless they agree, down to the lowest score that the graph can give."""
    met = []
    for picture in pictures:
        ours, theirs = detect(picture, exported.least), exported.find(picture, exported.least)
        met += [*_met(ours, theirs, exported.least), *_met(theirs, ours, exported.least)]
    if met.count(False) > (1 - LEAST_SHARE) * max(len(met), BEST):
        raise BoxgraftError(
            f"{exported.name} disagrees with detect on {met.count(False)} of {len(met)} boxes, "
            "so it was not written"
        )


def _met(found: Detections, others: Detections, least: float) -> Iterator[bool]:
    """For each of the best boxes, whether it has its like. One near the threshold needn't."""
    best = found[:BEST]
    for box, score, name in zip(best.xyxy, best.scores, best.names, strict=True):
        named = others.only(name)
        alike = (iou(box[None], named.xyxy)[0] > OVERLAP) & (np.abs(named.scores - score) < SCORES_APART)
        if alike.any() or score > least + SCORES_APART / 2:
            yield bool(alike.any())
