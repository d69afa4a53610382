"""The class-agnostic half of the `dinov2` family: where the objects are, and how tight each box is.

Shapes: a map of H rows and W columns; K = 3 blocks of D channels; N boxes, in units of patches.
`tokens` is always (H, W, K, D), each block's token of unit length. A proposer computes where its weights
are, and gives boxes and scores back where `tokens` was.
"""

from dataclasses import dataclass

import torch
from torch import Tensor, nn
from torch.nn import functional as F
from torchvision.ops import nms

from boxgraft.heads import pooling
from boxgraft.structures import ops
from boxgraft.structures.lengths import at_most, lengths, whole

BLOCKS = 3
STEPS = (1, 2, 3, 4, 6, 8, 12, 17)
CHANNELS, POOLED, HIDDEN = 96, 40, 256
BINS, CONTEXT, CORE = 7, 1.5, 0.5
CONFIDENT = 0.4
"""A guess that expects this IoU is refined, however many there are."""


def unit_tokens(raw: Tensor) -> Tensor:
    """The backbone's (H, W, K * D) as the heads take it."""
    tokens = raw.to(torch.float32, copy=True).unflatten(2, (BLOCKS, -1))
    if tokens.requires_grad:
        return F.normalize(tokens, dim=3)
    return tokens.div_(tokens.norm(dim=3, keepdim=True).clamp(min=1e-6))


def patch_centres(rows: int, columns: int) -> Tensor:
    """(H * W, 2), as x and y."""
    places = torch.arange(rows * columns)
    return torch.stack([places % columns, places // columns], 1) + 0.5


def self_similarity(tokens: Tensor) -> Tensor:
    """Each patch's cosine to those some steps away in four directions: edges and extents, free of class."""
    steps = torch.tensor(STEPS, device=tokens.device)
    steps = torch.cat([-steps, steps]) + STEPS[-1]

    def along_lines(lines: Tensor) -> Tensor:
        cosines = F.pad(lines @ lines.mT, (STEPS[-1], STEPS[-1]), value=-0.5)  # past the edge is unlike all
        index = torch.arange(lines.shape[1], device=lines.device)[:, None] + steps
        return cosines.gather(2, index.expand(lines.shape[0], -1, -1))

    blocks = tokens.unbind(2)
    across = [along_lines(block) for block in blocks]
    down = [along_lines(block.transpose(0, 1)).transpose(0, 1) for block in blocks]
    return torch.cat(across + down, 2)


@dataclass(frozen=True)
class Dense:
    """Every patch's guess at the object that it lies on."""

    boxes: Tensor
    """(H * W, 4)"""
    logits: Tensor
    """(H * W,), of the box's IoU with that object."""
    hidden: Tensor
    """(H, W, POOLED), for the refiner."""

    def best(self, count: int, *, crowds: bool = False, least: float | Tensor = 0) -> Tensor:
        """The indices of the `count` best distinct boxes. With `crowds`, of all confident ones besides.

        Those that expect an IoU under `least` are left out, but for the very best.
        """

        def enough(logits: Tensor, fewest: int) -> int:
            return (
                whole((logits.sigmoid() > CONFIDENT).sum().maximum(lengths(fewest)[0])) if crowds else fewest
            )

        logits = self.logits.detach()
        worthy = whole((logits.sigmoid() >= least).sum().clamp(min=1))
        logits, index = logits.topk(at_most(enough(logits, 8 * count), worthy))
        distinct = nms(self.boxes.detach()[index], logits, 0.7)
        return index[distinct[: enough(logits[distinct], count)]]


@dataclass(frozen=True)
class Proposals:
    boxes: Tensor
    quality: Tensor
    """From 0 to 1: about the square of the IoU that each box is expected to have with an object."""

    def matching(self, truth: Tensor) -> tuple[Tensor, Tensor]:
        """The quality and index of the box that detection would keep for each object; zeros if none."""
        return ops.best((ops.iou(truth[:, None], self.boxes) > 0.5) * self.quality)


class Residual(nn.Module):
    def __init__(self, dilation: int) -> None:
        super().__init__()
        # Norms are by patch, so that a crop in training and a whole map in use give the same values.
        self.norm = nn.LayerNorm(CHANNELS)
        self.conv = nn.Conv2d(CHANNELS, CHANNELS, 3, padding=dilation, dilation=dilation)

    def forward(self, x: Tensor) -> Tensor:
        return x + self.conv(F.relu(self.norm(x))[None].permute(0, 3, 1, 2))[0].permute(1, 2, 0)


class Proposer(nn.Module):
    """A box from every patch, and a refiner that corrects and judges the best of them."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.semantic = nn.Linear(BLOCKS * width, CHANNELS)
        self.similar = nn.Linear(BLOCKS * 4 * len(STEPS), CHANNELS)
        self.trunk = nn.Sequential(*map(Residual, (1, 2, 4, 1)), nn.LayerNorm(CHANNELS), nn.ReLU())
        self.guess = nn.Linear(CHANNELS, 5)
        self.narrow = nn.Linear(CHANNELS, POOLED)
        self.refiner = nn.Sequential(
            nn.Linear(BINS * BINS * (POOLED + BLOCKS + 1) + 2, HIDDEN),
            nn.LayerNorm(HIDDEN),
            nn.ReLU(),
            nn.Linear(HIDDEN, HIDDEN),
            nn.ReLU(),
            nn.Linear(HIDDEN, 5),
        )

    def forward(self, tokens: Tensor) -> Dense:
        rows, columns = tokens.shape[:2]
        home, tokens = tokens.device, self._here(tokens)
        x = 6 * self.semantic(tokens.flatten(2)) + self.similar(4 * self_similarity(tokens) - 2)
        x = self.trunk(x)
        guess = self.guess(x).flatten(0, 1).to(home)
        reach = (guess[:, :4] + 1).clamp(-3, 6).exp()
        centres = patch_centres(rows, columns).to(home)
        boxes = torch.cat([centres - reach[:, :2], centres + reach[:, 2:]], 1)
        return Dense(boxes, guess[:, 4] - 1, self.narrow(x))

    def refine(self, tokens: Tensor, dense: Dense, boxes: Tensor) -> tuple[Tensor, Tensor]:
        """Better boxes, and the logit of the IoU that the given ones have."""
        views = pooling.by_windows(self._view, self._here(boxes), CONTEXT, self._here(tokens), dense.hidden)
        out = self.refiner(views).to(boxes.device)
        return ops.shift(boxes, 0.2 * out[:, :4]), out[:, 4]

    @torch.no_grad()
    def propose(self, tokens: Tensor, least: float | Tensor = 0) -> Proposals:
        """Refined boxes: a hundred on the base scale, and more on a larger map or in a crowd.

        Refining takes the most time and only lowers a quality, so a guess that is below `least` is left out.
        """
        rows, columns = tokens.shape[:2]
        home, tokens = tokens.device, self._here(tokens)
        dense = self(tokens)
        index = dense.best(
            whole((lengths(rows * columns)[0] // 10).clamp(100, 2000)), crowds=True, least=least
        )
        boxes = ops.clip(dense.boxes[index], columns, rows)
        boxes = ops.clip(self.refine(tokens, dense, boxes)[0], columns, rows)
        quality = self.refine(tokens, dense, boxes)[1].sigmoid() * dense.logits[index].sigmoid()
        [keep] = (ops.sizes(boxes).amin(1) > 0.05).nonzero().unbind(1)
        return Proposals(boxes[keep].to(home), quality[keep].to(home))

    def _here(self, values: Tensor) -> Tensor:
        return values.to(self.guess.weight.device)

    @staticmethod
    def _view(boxes: Tensor, tokens: Tensor, hidden: Tensor) -> Tensor:
        """What the refiner sees of a box and its surroundings, on a grid of bins."""
        rows, columns = tokens.shape[:2]
        down, across = pooling.bin_weights(ops.grow(boxes, CONTEXT), BINS, rows, columns)
        core = pooling.mean(tokens.flatten(2), ops.grow(boxes, CORE)).unflatten(1, (BLOCKS, -1))
        likeness = F.normalize(core, dim=2).transpose(0, 1) @ tokens.flatten(0, 1).permute(1, 2, 0)
        likeness = down @ likeness.unflatten(2, (rows, columns)) @ across.mT
        on_map = down.sum(2)[:, :, None] * across.sum(2)[:, None]
        parts = [
            pooling.pool(hidden, down, across),
            (6 * likeness - 3 * on_map).transpose(0, 1),
            2 * on_map - 2,
            ops.sizes(boxes).clamp(min=0.1).log() - 1.5,
        ]
        return torch.cat([part.flatten(1) for part in parts], 1)
