"""Training a proposer on scenes, for a base or for a domain."""

import copy
from collections.abc import Callable, Sequence

import torch
from torch import Tensor

from boxgraft.devices import device
from boxgraft.heads.proposer import Proposer
from boxgraft.training.loop import optimise, shuffled
from boxgraft.training.proposer_loss import proposer_loss
from boxgraft.training.scenes import Scene
from boxgraft.training.schedule import Schedule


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
    if schedule.steps == 0:
        return start
    proposer = copy.deepcopy(start).requires_grad_(True).to(device())
    place_of = shuffled(len(epoch), seed, title)

    def loss(sample: int, generator: torch.Generator) -> Tensor:
        return proposer_loss(proposer, scene(epoch[place_of(sample)]).augmented(generator), generator)

    optimise(proposer, loss, schedule, seed=seed, title=title, run=run)
    return (
        proposer.requires_grad_(False).cpu().half().float()
    )  # no loss in accuracy, and it halves the model file
