"""Training a proposer on scenes, for a base or for a branch."""

import copy
from collections.abc import Callable, Iterator, Sequence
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

    @lru_cache(maxsize=1)
    def order(number: int) -> list[int]:
        return torch.randperm(len(epoch), generator=seeded(seed, title, number)).tolist()

    def losses(step: int, generator: torch.Generator) -> Iterator[Tensor]:
        for seen in range(step * schedule.batch, (step + 1) * schedule.batch):
            number, place = divmod(seen, len(epoch))
            augmented = scene(epoch[order(number)[place]]).augmented(generator)
            yield proposer_loss(proposer, augmented, generator) / schedule.batch

    with torch.inference_mode(False), torch.enable_grad():
        optimise(proposer, losses, schedule, seed=seed, title=title, run=run)
    return proposer.half().float()  # no loss in accuracy, and it halves the model file
