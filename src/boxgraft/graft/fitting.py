"""From a lesson's samples to a domain, and to how that does on examples that it was fitted without."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from statistics import median

import numpy as np
import torch

from boxgraft.backbones.adapter import Adapter
from boxgraft.data import LabelledImage
from boxgraft.defaults import THRESHOLD
from boxgraft.graft.coverage import DOUBTED, Coverage
from boxgraft.graft.examples import FOLDS, Examples
from boxgraft.graft.held_out import HeldOut
from boxgraft.graft.lookalikes import Lookalikes
from boxgraft.graft.samples import TURNS, Positives, Samples, Table, frozen_means, gather, turned
from boxgraft.graft.settings import Calibration, GraftSettings
from boxgraft.graft.trials import Trial
from boxgraft.heads.discriminant import Negatives
from boxgraft.heads.proposer import Proposer
from boxgraft.inference.base import NativeBase
from boxgraft.inference.domain import Domain, TaughtClass
from boxgraft.runtime.views import View
from boxgraft.statistics.gaussian import Cluster

SMALL = 1 / 25
"""A class whose boxes take less of their images than this may also come in far wider scenes."""


@dataclass(frozen=True)
class Pass:
    """The lesson's images through one backbone, at one scale."""

    scale: int
    adapter: Adapter | None
    view_at: Callable[[int], View]
    lookalikes: Lookalikes


@dataclass(frozen=True)
class Fit:
    domain: Domain
    """Of the lesson's classes alone."""
    held_out: HeldOut
    steps: int = 0

    def calibrated(self) -> Domain:
        classes = {name: replace(one, pivot=self.held_out.pivot) for name, one in self.domain.classes.items()}
        settings = replace(self.domain.settings, floor=self.held_out.floor)
        return replace(self.domain, classes=classes, settings=settings)

    def succeeded_by(self, domain: Domain, steps: int, calibration: Calibration) -> Fit:
        """The fit after more training, on all examples. Nothing is left to measure it on."""
        odds = calibration.growth * self.held_out.pivot / (1 - self.held_out.pivot)
        return Fit(
            domain,
            replace(self.held_out, pivot=min(odds / (1 + odds), calibration.highest)),
            self.steps + steps,
        )


@dataclass(frozen=True)
class Fitter:
    """What stays the same through a lesson."""

    base: NativeBase
    examples: Examples
    settings: GraftSettings
    seed: int

    @cached_property
    def _frozen_means(self) -> dict[str, torch.Tensor]:
        return frozen_means(self.base, self.examples.images, self.base.scale)

    def samples(self, through: Pass, proposer: Proposer | None) -> Samples:
        sampling = self.settings.sampling
        samples = gather(self.examples, through.view_at, proposer, through.lookalikes, sampling, self.seed)
        if proposer is None:  # a `defrcn` network would enlarge each crop to a whole image
            return samples
        views = turned(
            self.examples,
            through.scale,
            lambda crop, patches: self.base.view(crop, patches, through.adapter),
            sampling.turned,
            self.seed,
        )
        return replace(samples, positives=Positives.join([samples.positives, *views]))

    def fit(
        self,
        through: Pass,
        proposer: Proposer | None,
        home: Domain | None,
        *,
        trained: bool,
        coverage: Coverage | None = None,
    ) -> Fit:
        """`home` is the domain that the lesson joins. A proposer that was `trained` has not met fold 0.

        The `coverage` of the labels is worked out, unless it is given.
        """
        samples, names = self.samples(through, proposer), list(self.examples.counts)

        def trials(assumed: Coverage) -> list[Trial]:
            found = []
            for fold in range(FOLDS):
                images = self.examples.held_out(fold)
                if fold == 0 and not (assumed.complete and assumed.skipped):
                    images |= {n: image for n, image in enumerate(self.examples.images) if not image.names}
                unseen = fold == 0 or not trained
                if images and (unseen or coverage is None):
                    domain = self.domain(samples, through, proposer, assumed, fold)
                    domain = home + domain if home else domain
                    head = domain.head(self.base)
                    for index, image in images.items():
                        own = samples.proposed[samples.proposed.image == index]
                        verdicts = (
                            own.boxes,
                            own.quality,
                            head(own.features, own.details),
                            head.likeness(own.features),
                        )
                        found.append(Trial(image, list(domain.classes), *verdicts, unseen))
            return found

        cautious = None
        if coverage is None:
            coverage = Coverage.of(cautious := trials(DOUBTED), names, self.settings.sampling.unboxed)
        tried = cautious if cautious and not coverage.complete else trials(coverage)
        held_out = HeldOut.of([one for one in tried if one.unseen], names, coverage, self.settings)
        return Fit(self.domain(samples, through, proposer, coverage), held_out)

    def domain(
        self,
        samples: Samples,
        through: Pass,
        proposer: Proposer | None,
        coverage: Coverage,
        without: int | None = None,
    ) -> Domain:
        """The statistics, less those of one fold. Look-alikes are spared where labels seem to be missing."""
        sampling, classes = self.settings.sampling, {}
        positives, proposed = samples.positives, samples.proposed
        kept = torch.ones(len(positives), dtype=torch.bool)
        unlabelled = torch.tensor([coverage.doubts(image) for image in self.examples.images])
        weights = proposed.weight * ~(proposed.doubtful & unlabelled[proposed.image])
        if without is not None:
            kept, weights = positives.fold != without, weights * (proposed.fold != without)
        for label, (name, boxes) in enumerate(self.examples.counts.items()):
            own = positives[kept & (positives.label == label)]
            upright, *views = (own[own.view == view] for view in range(1 + TURNS))
            # An adapter has met only its lesson, and sees its classes everywhere. A base class on a finer
            # scale would take blurred specks of everyday photos, and so cost the base its precision.
            checked = through.adapter or (name in self.base.classes and through.scale != self.base.scale)
            if len(upright):
                classes[name] = TaughtClass(
                    _cluster(upright, sampling.rank),
                    tuple(_cluster(view, 0) for view in views if len(view)),
                    boxes,
                    (0,),
                    _frame(self.examples.images, name) if proposer else 0,
                    THRESHOLD,
                    self._frozen_means[name] if checked else None,
                )
        others = proposed[weights.topk(min(int((weights > 0).sum()), sampling.negatives)).indices]
        negatives = []
        if len(others):
            cluster = Cluster.of(
                others.features, others.details, len(others), sampling.negative_rank, others.weight
            )
            negatives.append(Negatives(tuple(classes), cluster, marked=False))
        return Domain(
            through.scale,
            through.adapter,
            (proposer,),
            classes,
            tuple(negatives),
            self.settings.head,
            self.settings.placing.close_ups,
        )


def _cluster(table: Table, rank: int) -> Cluster:
    return Cluster.of(table.features, table.details, float(table.weight.sum()), rank, table.weight)


def _frame(images: Sequence[LabelledImage], name: str) -> int:
    boxes = [
        (image.width * image.height, float(np.prod(box[2:] - box[:2])))
        for image in images
        for box, each in zip(image.xyxy, image.names, strict=True)
        if each == name
    ]
    small = median(area / pixels for pixels, area in boxes) < SMALL
    return max(pixels for pixels, _ in boxes) if small else 0
