"""Dropping the base's boxes that repeat a mistake. No lesson changes a base, so this is done after it."""

from dataclasses import replace

import torch
from torch import Tensor

from boxgraft.inference.model import Model
from boxgraft.runtime.views import Views
from boxgraft.structures.results import Result

SAME_KIND, SAME_THING = 0.5, 0.7
"""The likeness from which a box may repeat a mistake, and does if nothing is known of its class's looks."""


class Corrector:
    """A box goes if it is like a mistake that had its name, and more like that than like its class."""

    def __init__(self, model: Model) -> None:
        self.native = native = model.base.native
        looks = [*zip(native.classes, native.statistics.means, strict=True)]
        looks += [
            (name, one.examples.features.mean)
            for domain in model.domains
            for name, one in domain.classes.items()
            if domain.adapter is None
        ]

        def table(pairs: list[tuple[str, Tensor]]) -> tuple[Tensor, Tensor]:
            means = torch.cat([native.statistics.means[:0], *(mean[None] for _, mean in pairs)])
            return torch.tensor([model.label_of.get(name, -1) for name, _ in pairs]), means

        self.right = table(looks)
        self.wrong = table([(one.name, one.wrong.mean) for one in model.corrections])
        self.corrects = bool(model.corrections)

    def corrected(self, views: Views, result: Result) -> Result:
        """The backbone runs only if a box has a corrected name."""
        if not self.corrects:
            return result
        if not (torch.jit.is_tracing() or torch.isin(result.labels, self.wrong[0]).any()):
            return result
        features = views.at(self.native.scale, None).features(result.boxes)
        return replace(result, scores=result.scores.where(~self._mistaken(features, result.labels), -1))

    def _mistaken(self, features: Tensor, labels: Tensor) -> Tensor:
        def nearest(own: Tensor, means: Tensor) -> Tensor:
            return self.native.statistics.likeness(features, means).where(labels[:, None] == own, -2).amax(1)

        right = nearest(*self.right)
        return nearest(*self.wrong) > torch.where(right > -2, right.clamp(min=SAME_KIND), SAME_THING)
