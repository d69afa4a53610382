"""Attention is quadratic, so a large map is computed in overlapping tiles of one size.

They are cross-faded into one map, so that the heads see an object on a seam whole.
Shapes: a map of H rows and W columns of patches; A by B tiles, each of h by w patches.
"""

from collections.abc import Callable

import torch
from torch import Tensor

from boxgraft.structures.lengths import lengths, whole

TILE, OVERLAP = 26, 2


def tiled(run: Callable[[Tensor], Tensor], pixels: Tensor, patch: int) -> Tensor:
    """`run` takes the pixels of all the tiles, and gives their tokens."""
    rows, columns = pixels.shape[0] // patch, pixels.shape[1] // patch
    down, across = _spans(rows), _spans(columns)

    def in_pixels(spans: Tensor) -> Tensor:
        return (patch * spans[..., None] + torch.arange(patch)).flatten(1)

    tiles = pixels[in_pixels(down)][:, :, in_pixels(across)].transpose(1, 2)
    tokens = run(tiles.flatten(0, 1)).unflatten(0, tiles.shape[:2]).transpose(1, 2)  # (A, h, B, w, channels)
    strips = _fades(across, columns) @ tokens.flatten(2, 3).flatten(0, 1).float()
    return (_fades(down, rows) @ strips.flatten(1)).unflatten(1, strips.shape[1:]).to(tokens.dtype)


def _spans(side: int) -> Tensor:
    """(A, h): the places that each tile covers along one axis."""
    beyond = lengths(side)[0] - OVERLAP
    count = (beyond / (TILE - OVERLAP)).ceil().clamp(min=1)
    size = (beyond / count).ceil() + OVERLAP
    starts = torch.arange(whole(count)) * (beyond + OVERLAP - size) / (count - 1).clamp(min=1)
    return starts.round().long()[:, None] + torch.arange(whole(size))


def _fades(spans: Tensor, side: int) -> Tensor:
    """(H, A * h): the share that each place takes from each tile."""
    steps = torch.arange(spans.shape[1]) + 0.5
    fade = steps.minimum(spans.shape[1] - steps).clamp(max=OVERLAP).square()
    weights = ((torch.arange(side)[:, None, None] == spans) * fade).flatten(1)
    return weights / weights.sum(1, keepdim=True)
