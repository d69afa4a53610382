"""Which turns and mirrors keep a class what it is. A mirror would make a left arrow a right one."""

from collections import defaultdict
from collections.abc import Iterable

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from boxgraft.data import LabelledImage, load_image

Symmetry = tuple[bool, int]
"""Whether to mirror, and then the quarter turns."""
SYMMETRIES = [(mirror, turns) for mirror in (False, True) for turns in range(4)]

SIDE, MOST = 24, 30
"""Of the thumbnails that are compared, and their number for each class."""
NEARER = 0.5


def transformed(maps: Tensor, symmetry: Symmetry) -> Tensor:
    """The last two axes are rows and columns."""
    mirror, turns = symmetry
    return (maps.flip(-1) if mirror else maps).rot90(turns, (-2, -1))


def symmetries(images: Iterable[LabelledImage]) -> dict[str, set[Symmetry]]:
    """For each class, those that don't bring its outline far nearer to another class's than to its own."""
    outlines: dict[str, list[Tensor]] = defaultdict(list)
    for image in images:
        if any(len(outlines[name]) < MOST for name in image.names):
            picture = load_image(image.source).convert("L")
            for name, box in zip(image.names, image.xyxy.tolist(), strict=True):
                outlines[name].append(_outline(np.array(picture.resize((SIDE, SIDE), box=tuple(box)))))
    means = torch.stack([torch.stack(own).mean(0) for own in outlines.values()])
    apart = torch.cdist(means.flatten(1), means.flatten(1)).square()
    allowed: dict[str, set[Symmetry]] = {name: set() for name in outlines}
    for symmetry in SYMMETRIES:
        moved = torch.cdist(transformed(means, symmetry).flatten(1), means.flatten(1)).square()
        confused = (moved < NEARER * apart.minimum(moved.diag()[:, None])).fill_diagonal_(False).any(1)
        for name, refused in zip(outlines, confused.tolist(), strict=True):
            if not refused or symmetry == SYMMETRIES[0]:
                allowed[name].add(symmetry)
    return allowed


def _outline(pixels: np.ndarray) -> Tensor:
    """Edges, whatever their colour, blurred so that loose boxes agree."""
    down, across = torch.gradient(torch.from_numpy(pixels).float())
    edges = F.avg_pool2d(down.hypot(across)[None], 4, 2)[0]
    return edges / edges.norm().clamp(min=1e-6)
