"""Attention is quadratic, so a large map is computed in overlapping tiles of one size.

They are joined into one map, so that the heads see an object on a seam whole.
Shapes: a map of H rows and W columns of patches; A by B tiles, each of h by w patches.
"""

from collections.abc import Callable

import torch
from torch import Tensor

from boxgraft.structures.lengths import lengths, whole

TILE, OVERLAP = 26, 2
WINDOWS, WINDOW = 3, 11
"""A glimpse has so many windows on a side, each of so many patches on a side."""


def tiled(run: Callable[[Tensor], Tensor], pixels: Tensor, patch: int, tile: int = TILE) -> Tensor:
    """`run` takes the pixels of all the tiles, and gives their tokens. No tile's side is over `tile`."""
    rows, columns = pixels.shape[0] // patch, pixels.shape[1] // patch
    down, across = _spans(rows, tile), _spans(columns, tile)
    tiles = (
        _lines(pixels, patch)[_in_pixels(down, patch)][:, :, across]
        .transpose(1, 2)
        .flatten(0, 1)
        .flatten(2)
        .unflatten(2, (-1, 3))
    )
    (a, y), (b, x) = _sources(down, rows), _sources(across, columns)
    places = ((a[:, None] * across.shape[0] + b) * down.shape[1] + y[:, None]) * across.shape[1] + x
    return run(tiles).flatten(0, 2)[places]


def glimpse(pixels: Tensor, patch: int, spots: Tensor) -> Tensor:
    """One small picture of the windows around these spots, each an x and a y from 0 to 1."""
    sides = lengths(pixels.shape[1], pixels.shape[0]) // patch
    window = (sides // WINDOWS).clamp(1, WINDOW)
    corners = (spots * sides - window / 2).round().long().clamp(min=0).minimum(sides - window)
    across, down = (corners[:, axis, None] + torch.arange(whole(window[axis])) for axis in (0, 1))
    places = _in_pixels(down, patch)[:, :, None] * sides[0] + across[:, None]
    places = places.unflatten(0, (WINDOWS, WINDOWS)).transpose(1, 2).flatten(2).flatten(0, 1)
    return _lines(pixels, patch).flatten(0, 1)[places].flatten(1).unflatten(1, (-1, 3))


def _lines(pixels: Tensor, patch: int) -> Tensor:
    """(pixel rows, W, 3 * patch). Gathering a patch's whole lines is much quicker than single pixels."""
    return pixels.flatten(1).unflatten(1, (-1, 3 * patch))


def _in_pixels(spans: Tensor, patch: int) -> Tensor:
    return (patch * spans[..., None] + torch.arange(patch)).flatten(1)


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
