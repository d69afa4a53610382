"""Attention is quadratic, so a large map is computed in overlapping tiles of one size.

They are joined into one map, so that the heads see an object on a seam whole.
Shapes: a map of H rows and W columns of patches; A by B tiles, each of h by w patches.
"""

from collections.abc import Callable

import torch
from torch import Tensor

from boxgraft.structures.lengths import lengths, whole

TILE, OVERLAP = 26, 2


def tiled(run: Callable[[Tensor], Tensor], pixels: Tensor, patch: int, tile: int = TILE) -> Tensor:
    """`run` takes the pixels of all the tiles, and gives their tokens. No tile's side is over `tile`."""
    rows, columns = pixels.shape[0] // patch, pixels.shape[1] // patch
    down, across = _spans(rows, tile), _spans(columns, tile)
    # Whole lines of a patch are gathered, which is much quicker than single pixels.
    lines = pixels.flatten(1).unflatten(1, (-1, 3 * patch))
    strips = lines[(patch * down[..., None] + torch.arange(patch)).flatten(1)]
    tiles = strips[:, :, across].transpose(1, 2).flatten(0, 1).flatten(2).unflatten(2, (-1, 3))
    (a, y), (b, x) = _sources(down, rows), _sources(across, columns)
    places = ((a[:, None] * across.shape[0] + b) * down.shape[1] + y[:, None]) * across.shape[1] + x
    return run(tiles).flatten(0, 2)[places]


def _spans(side: int, tile: int) -> Tensor:
    """(A, h): the places that each tile covers along one axis."""
    beyond = lengths(side)[0] - OVERLAP
    count = (beyond / (tile - OVERLAP)).ceil().clamp(min=1)
    size = (beyond / count).ceil() + OVERLAP
    starts = torch.arange(whole(count)) * (beyond + OVERLAP - size) / (count - 1).clamp(min=1)
    return starts.round().long()[:, None] + torch.arange(whole(size))


def _sources(spans: Tensor, side: int) -> tuple[Tensor, Tensor]:
    """For each place, the tile that has it furthest from an edge, and where in that tile it is."""
    places = torch.arange(side)
    nearest = (places[:, None] - spans.float().mean(1)).abs().argmin(1)
    return nearest, places - spans[:, 0][nearest]
