"""A picture with far more pixels than a small class's examples may be a wider scene, or only a sharper one.

Finding the objects of a wide scene takes a pass at the examples' pixel size, of up to 32 times the usual
patches. So a glimpse comes first: a few windows at that size, where the picture is most like the classes.
An exported graph has no branches, so there a pass that isn't needed runs on `IDLE` patches.
"""

import torch
from torch import Tensor
from torch.nn import functional as F

from boxgraft.inference.scales import SCALES
from boxgraft.runtime.tiles import WINDOWS
from boxgraft.structures.lengths import lengths

MUCH_LARGER = 3.5
"""Times the pixels of the examples, from which a picture may be a wide scene."""
CHEAP = 3072
"""A pass of so many patches is not worth a glimpse first, and the base's pass can tell what it may hold."""
PROMISING = 0.25
"""The score that a box of the glimpse must reach."""
IDLE = 16


def wide_scale(own: int, frame: int, pixels: int) -> tuple[Tensor, Tensor]:
    """The scale at which a patch has as many pixels as in the examples, and whether to try it."""
    larger, scales = lengths(pixels)[0] / frame, torch.tensor(SCALES)
    scale = scales[(scales / (own * larger)).log().abs().argmin(0, keepdim=True)][0]
    return scale, (larger >= MUCH_LARGER) & (scale > own)


def likeliest(likeness: Tensor) -> Tensor:
    """The highest peaks of a map (H, W), as x and y from 0 to 1: one for each window of a glimpse."""
    rows, columns = likeness.shape
    peaks = likeness * (likeness >= F.max_pool2d(likeness[None, None], 5, 1, 2)[0, 0])
    places = peaks.flatten().topk(WINDOWS**2).indices
    return (torch.stack([places % columns, places // columns], 1) + 0.5) / lengths(columns, rows)
