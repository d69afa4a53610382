"""The frozen lesson: a head solved on the backbone as it is, under a proposer that is tuned if it must be."""

import math
from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import cache

import torch
from torch import Tensor

from boxgraft.backbones.adapter import Adapter
from boxgraft.data import LabelledImage
from boxgraft.errors import BoxgraftError
from boxgraft.graft.fitting import Fit, Fitter, Pass
from boxgraft.graft.lookalikes import Lookalikes
from boxgraft.graft.placement import Placement
from boxgraft.heads.proposer import Proposer, patch_centres
from boxgraft.inference.vit_base import VitBase
from boxgraft.runtime.extractor import Extractor
from boxgraft.runtime.views import FeatureMaps, TokenView, View
from boxgraft.training.proposers import train_proposer
from boxgraft.training.scenes import Scene
from boxgraft.training.schedule import Schedule

BATCH = 2


def pass_of(fitter: Fitter, scale: int, adapter: Adapter | None) -> Pass:
    base, images = fitter.base, fitter.examples.images

    def unkept(index: int) -> View:
        return base.view(images[index], scale)

    view_at: Callable[[int], View] = unkept
    if isinstance(base, VitBase):
        view_at = FeatureMaps(images, Extractor(base.backbone, adapter), scale).prepare().view
    lookalikes = Lookalikes.of(fitter.examples, view_at, base, fitter.settings.sampling)
    return Pass(scale, adapter, view_at, lookalikes)


def background_of(through: Pass, complete: bool, weight: float = 1) -> Callable[[int], Tensor]:
    """For an image's index, a map with `weight` where an unboxed patch is surely background, else 0."""
    if complete:
        return lambda _: torch.full((1, 1), float(weight))

    @cache
    def plain(index: int) -> Tensor:
        view = through.view_at(index)
        assert isinstance(view, TokenView)
        rows, columns = view.raw.shape[:2]
        places = patch_centres(rows, columns) / torch.tensor([columns, rows])
        doubtful = through.lookalikes.alike(view.patch_features.flatten(0, 1)) | through.lookalikes.far(
            places
        )
        return weight * (~doubtful).view(rows, columns).float()

    return plain


def class_weights(images: Iterable[LabelledImage]) -> dict[str, float]:
    """Half-way to balanced classes."""
    boxes = Counter(name for image in images for name in image.names)
    return {name: math.sqrt(boxes.total() / len(boxes) / count) for name, count in boxes.items()}


def tuned_proposer(
    fitter: Fitter,
    through: Pass,
    start: Proposer,
    without: int | None,
    background: Callable[[int], Tensor],
    steps: int,
    rate: float,
) -> Proposer:
    """Trained on whole maps, by every labelled box outside one fold, whatever its class.

    `background` gives a map of any size for an image's index.
    """
    images, weight_of = fitter.examples.without(without), class_weights(fitter.examples.images)
    epoch = [
        index
        for index, image in images.items()
        for _ in range(max(round(math.sqrt(sum(weight_of[name] for name in image.names))), 1))
    ]

    def scene(index: int) -> Scene:
        view = through.view_at(index)
        assert isinstance(view, TokenView)
        return Scene.of(view, images[index], background(index), weight_of)

    title = "Tuning on all examples" if without is None else "Tuning a proposer"
    return train_proposer(start, scene, epoch, Schedule(steps, rate, BATCH), seed=fitter.seed, title=title)


def frozen_fit(
    fitter: Fitter, through: Pass, placed: Placement, steps: int | None
) -> tuple[Fit, Callable[[], Fit]]:
    """The fit without the held-out examples' part in tuning, and what then gives them their part.

    With `steps`, a proposer is tuned for that many, whether or not the examples need it.
    """
    examples, settings, start = fitter.examples, fitter.settings.tuning, placed.proposer
    if start is None and steps:
        raise BoxgraftError("a graft on a `defrcn` model tunes nothing: leave out the steps, or use niff")
    if start is None or (placed.serves and steps is None):
        fit = fitter.fit(through, start, placed.home, trained=False)
        return fit, lambda: fit

    # Longer and bolder the more examples there are, and the more of them the proposer misses.
    need = min(max((0.95 - placed.found) / 0.6, 0.0), 1.0)
    if steps is None:
        length = math.sqrt(sum(examples.counts.values())) * (11 + 20 * need + 18 * need**2)
        steps = min(round(length), settings.most_steps)
    rate = 8e-4 + 2.2e-3 * need**2

    def tuned(proposer: Proposer, without: int | None, steps: int, complete: bool) -> Proposer:
        background = background_of(through, complete, settings.background)
        return tuned_proposer(fitter, through, proposer, without, background, steps, rate)

    first = round(settings.first_share * steps) if examples.held_out(0) else steps
    proposer = tuned(start, 0, first, complete=False)
    fit = replace(fitter.fit(through, proposer, placed.home, trained=True), steps=first)

    def finished() -> Fit:
        last = tuned(proposer, None, steps - first, fit.held_out.coverage.complete)
        return fit.succeeded_by(
            replace(fit.domain, proposers=(last,)), steps - first, fitter.settings.calibration
        )

    return fit, finished if steps > first else lambda: fit
