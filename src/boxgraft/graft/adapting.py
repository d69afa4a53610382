"""Going on from the frozen lesson: adapting the backbone, if held-out examples bear it out."""

import math
from collections.abc import Iterator
from dataclasses import replace
from typing import cast

import numpy as np
import torch
from torch.nn import functional as F
from torch.optim.swa_utils import AveragedModel

from boxgraft.graft.fitting import Fit, Fitter, Pass
from boxgraft.graft.symmetries import symmetries
from boxgraft.graft.tuning import background_of, pass_of, tuned_proposer
from boxgraft.graft.windows import Windows
from boxgraft.heads.proposer import Proposer
from boxgraft.inference.scales import FEWEST
from boxgraft.inference.vit_base import VitBase
from boxgraft.training.scale import choose_scale

COMPARED = 100
"""Pictures, at most, by which a lesson's variety is judged."""


def promising(fitter: Fitter, frozen: Fit, through: Pass) -> bool:
    """Whether `auto` adapts: if the frozen lesson is poor, and its pictures are of one kind.

    Varied pictures are what the backbone knows best. A few of them train its knowledge away, and the held-out
    examples are too few to show it.
    """
    settings, images = fitter.settings.adapting, fitter.examples.images
    if not frozen.held_out.clearly_below(settings.good_enough):
        return False
    if len(images) == 1:
        return True
    wholes = [
        through.view_at(index).features(torch.tensor([[0.0, 0, image.width, image.height]]))
        for index, image in list(enumerate(images))[:: math.ceil(len(images) / COMPARED)]
    ]
    return float(1 - F.pdist(F.normalize(torch.cat(wholes))).square().mean() / 2) >= settings.varied


def adapted_fits(fitter: Fitter, frozen: Fit, through: Pass, *, thorough: bool) -> Iterator[Fit]:
    """Each is better than the last, so the caller may stop at any time. None comes if adapting does harm."""
    from boxgraft.graft.adapter_training import Trainee  # it brings timm, which is slow to import

    base, examples, settings = fitter.base, fitter.examples, fitter.settings.adapting
    assert isinstance(base, VitBase)
    trainee = Trainee(base.backbone, frozen.domain, settings, fitter.seed)
    scale, allowed, coverage = _scale(fitter, base), symmetries(examples.images), frozen.held_out.coverage
    background = background_of(through, coverage.complete)
    root = math.sqrt(sum(examples.counts.values()))
    steps = min(round(settings.steps_for_root * root), settings.steps)
    cycles = 1 + (settings.thorough_cycles if thorough else 1)

    def train(cycle: int, without: int | None) -> None:
        windows = Windows(
            examples.without(without), background, allowed, scale, base.backbone.patch, settings
        )
        title = f"Adapting the backbone ({cycle + 1} of {cycles})"
        trainee.train_on(windows, steps, cycle, fitter.seed, title)

    def settled(trained: Trainee, without: int | None) -> tuple[Pass, Proposer]:
        """The weakened adapter, and a proposer that has met it, on whole images."""
        adapted = pass_of(fitter, scale, trained.network.adapter(settings.strength))
        length, rate = settings.settling_steps, settings.settling_rate
        return adapted, tuned_proposer(fitter, adapted, trained.proposer, without, background, length, rate)

    train(0, without=0)
    trial = fitter.fit(*settled(trainee, 0), None, trained=True, coverage=coverage)
    trial = replace(trial, steps=frozen.steps + steps)
    if trial.held_out.accuracy < frozen.held_out.accuracy - settings.tolerance:
        return
    if trial.held_out.accuracy >= frozen.held_out.accuracy:
        yield trial

    # Once the examples are fitted, the weights only wander. So each further cycle starts nearer the frozen
    # backbone, and the result is the mean of their ends.
    average = AveragedModel(trainee)
    for cycle in range(1, cycles):
        train(cycle, without=None)
        average.update_parameters(trainee)
        adapted, proposer = settled(cast(Trainee, average.module), None)
        domain = fitter.domain(fitter.samples(adapted, proposer), adapted, proposer, coverage)
        yield trial.succeeded_by(domain, cycle * steps, fitter.settings.calibration)
        trainee.network.weaken(settings.strength)


def _scale(fitter: Fitter, base: VitBase) -> int:
    """Coarser than the frozen backbone needs, and coarse enough for most examples to fit in a window."""
    settings = fitter.settings.adapting
    images = [
        image.select([name in fitter.examples.counts for name in image.names])
        for image in fitter.examples.images
    ]
    scale = choose_scale(images, base.lowest, settings.enlargement)
    sides = [(one.xyxy[:, 2:] - one.xyxy[:, :2]).max(1) / math.sqrt(one.width * one.height) for one in images]
    fitting = (settings.window / np.quantile(np.concatenate(sides), 0.75)) ** 2
    while scale > 1.25 * fitting and scale // 2 >= max(FEWEST, settings.window**2):
        scale //= 2
    return scale
