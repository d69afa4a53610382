"""Training a proposer on scenes, for a base or for a branch."""

import copy
from collections.abc import Callable, Sequence
from functools import lru_cache

import torch
from torch import Tensor

from boxgraft.models.proposer import Proposer
from boxgraft.training.loop import Schedule, optimise, seeded
from boxgraft.training.proposer_loss import proposer_loss
from boxgraft.training.scenes import Scene


def train_proposer(
    start: Proposer,
    scene: Callable[[int], Scene],
    epoch: Sequence[int],
    schedule: Schedule,
    *,
    seed: int,
    title: str,
    run: str | None = None,
) -> Proposer:
    """A trained copy of `start`. `epoch` lists the scenes of one pass, which may hold some more than once."""
    proposer = copy.deepcopy(start)

    @lru_cache(maxsize=2)
    def order(number: int) -> list[int]:
        return torch.randperm(len(epoch), generator=seeded(seed, title, number)).tolist()

    def loss(sample: int, generator: torch.Generator) -> Tensor:
        number, place = divmod(sample, len(epoch))
        return proposer_loss(proposer, scene(epoch[order(number)[place]]).augmented(generator), generator)

    optimise(proposer, loss, schedule, seed=seed, title=title, run=run)
    return proposer.half().float()  # no loss in accuracy, and it halves the model file
