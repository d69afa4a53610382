"""What the classifiers see of a box. Nothing here has weights, so base training can't bend it."""

from torch import Tensor
from torch.nn import functional as F

from boxgraft.heads import pooling
from boxgraft.structures import ops

INNER = 0.75
BANDS = 3


def roi_features(tokens: Tensor, boxes: Tensor) -> Tensor:
    """(N, D): the mean last-block token in the middle of each box, at unit length."""

    def mean(local: Tensor, part: Tensor) -> Tensor:
        return pooling.mean(part, local)

    return F.normalize(pooling.by_windows(mean, ops.grow(boxes, INNER), 1, tokens[:, :, -1]), dim=1)


def detail_features(tokens: Tensor, boxes: Tensor) -> Tensor:
    """(N, 3 * K * D): what the mean loses. Earlier blocks keep colour, and bands of the box keep layout."""

    def bands(local: Tensor, part: Tensor) -> Tensor:
        down = pooling.bin_weights(local, BANDS, *part.shape[:2])[0]
        across = pooling.bin_weights(ops.grow(local, INNER), 1, *part.shape[:2])[1]
        weights = (down[..., None] * across[:, None]).flatten(2)
        return (weights @ part.flatten(0, 1).flatten(1)).unflatten(2, tokens.shape[2:])

    return F.normalize(pooling.by_windows(bands, boxes, 1, tokens), dim=3).flatten(1)
