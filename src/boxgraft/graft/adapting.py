"""Going on from the frozen lesson: adapting the backbone, for as long as held-out examples bear it out."""

import math
from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from boxgraft.graft.fitting import Fit, Fitter, Pass
from boxgraft.graft.symmetries import symmetries
from boxgraft.graft.tuning import pass_of, plain_patches
from boxgraft.graft.windows import Windows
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
    scale, allowed, plain = _scale(fitter, base), symmetries(examples.images), plain_patches(through)
    coverage = frozen.held_out.coverage
    root = math.sqrt(sum(examples.counts.values()))
    steps = min(round(settings.steps_for_root * root), settings.steps)
    steps = steps * settings.thorough_steps // settings.steps if thorough else steps

    def background(index: int) -> Tensor:
        return torch.ones(1, 1) if coverage.complete else plain(index)

    def cycle(without: int | None, number: int, title: str) -> Pass:
        windows = Windows(
            examples.without(without), background, allowed, scale, base.backbone.patch, settings
        )
        trainee.train_on(windows, steps, settings.later_rate if number else 1, fitter.seed, title)
        return pass_of(fitter, scale, trainee.network.adapter())

    best, fit, done = frozen.held_out.accuracy, None, 0
    cycles = settings.thorough_cycles if thorough else 1
    for number in range(cycles):
        before = {name: one.clone() for name, one in trainee.named_parameters() if one.requires_grad}
        adapted = cycle(0, number, f"Adapting the backbone ({number + 1} of {cycles + 1})")
        trial = fitter.fit(adapted, trainee.frozen_proposer(), None, trained=True, coverage=coverage)
        if trial.held_out.accuracy < best - settings.tolerance:
            trainee.load_state_dict(before, strict=False)
            break
        done += steps
        fit = replace(trial, steps=frozen.steps + done)
        if trial.held_out.accuracy >= best:
            best = trial.held_out.accuracy
            yield fit
    if fit:
        adapted = cycle(None, cycles, f"Adapting the backbone ({cycles + 1} of {cycles + 1})")
        proposer = trainee.frozen_proposer()
        domain = fitter.domain(fitter.samples(adapted, proposer), adapted, proposer, coverage.complete)
        yield fit.succeeded_by(domain, steps, fitter.settings.calibration)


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
