"""Area averaging over boxes, as matrix products: quick on a CPU, backward too.

Shapes: N boxes, in units of patches, on a map of H rows, W columns and C channels; S bins a side.
"""

from collections.abc import Callable

import torch
from torch import Tensor

from boxgraft.structures import ops

WINDOW = 32
SMALL_MAP = 2000


def bin_weights(boxes: Tensor, bins: int, rows: int, columns: int) -> tuple[Tensor, Tensor]:
    """The share of each bin that each row and each column covers: (N, S, H) and (N, S, W)."""
    steps = torch.linspace(0, 1, bins + 1, device=boxes.device)

    def along(low: Tensor, high: Tensor, length: int) -> Tensor:
        edges = torch.lerp(low[:, None], high[:, None], steps)[..., None]
        before = (edges - torch.arange(length, device=boxes.device)).clamp(0, 1)
        return (before[:, 1:] - before[:, :-1]) / (edges[:, 1:] - edges[:, :-1]).clamp(min=1e-4)

    return along(boxes[:, 1], boxes[:, 3], rows), along(boxes[:, 0], boxes[:, 2], columns)


def pool(values: Tensor, down: Tensor, across: Tensor) -> Tensor:
    """(H, W, C) to (N, S * C, S), given `bin_weights`. What lies off the map counts as zero."""
    strips = down.flatten(0, 1) @ values.mT.flatten(1)
    return strips.view(down.shape[0], down.shape[1] * values.shape[2], values.shape[1]) @ across.mT


def mean(values: Tensor, boxes: Tensor) -> Tensor:
    """(H, W, C) to (N, C), the mean inside each box."""
    down, across = bin_weights(boxes, 1, *values.shape[:2])
    return (down.mT * across).flatten(1) @ values.flatten(0, 1)


def by_windows(compute: Callable[..., Tensor], boxes: Tensor, reach: float, *maps: Tensor) -> Tensor:
    """`compute(boxes, *maps)`, which gives a row for each box, on groups of nearby boxes.

    Pooling costs boxes times patches, which on a large map would grow with its square. So the maps
    are cut to a window that holds a group's boxes, grown by `reach`.
    """
    rows, columns = maps[0].shape[:2]
    if torch.jit.is_tracing() or rows * columns <= SMALL_MAP or len(boxes) == 0:
        return compute(boxes, *maps)
    cells = (ops.centres(boxes) // WINDOW).unique(dim=0, return_inverse=True)[1]
    order, parts = cells.argsort(stable=True), []
    for index in order.split(cells.bincount().tolist()):
        grown = ops.clip(ops.grow(boxes[index], reach), columns, rows)
        left, top = grown[:, :2].amin(0).floor().int().tolist()
        right, bottom = grown[:, 2:].amax(0).ceil().int().tolist()
        origin = boxes.new_tensor([left, top, left, top])
        cut = (one[top:bottom, left:right].contiguous() for one in maps)
        parts.append(compute(boxes[index] - origin, *cut))
    return torch.cat(parts)[order.argsort()]
