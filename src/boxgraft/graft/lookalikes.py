"""People box some instances and leave the rest, so some unboxed things can't be taken as negatives."""

from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass

import torch
from torch import Tensor

from boxgraft.graft.examples import Examples
from boxgraft.graft.settings import Sampling
from boxgraft.inference.base import NativeBase
from boxgraft.runtime.views import View
from boxgraft.statistics.classes import cosines_from
from boxgraft.structures import ops
from boxgraft.training.scenes import covered

GRID = 48
"""The side of the grid that marks where examples lay."""


@dataclass(frozen=True)
class Lookalikes:
    means: Tensor
    centre: Tensor
    least: float
    near: Tensor
    """(GRID, GRID): the places in an image that are near where some example lay, in any image."""

    @staticmethod
    def of(
        examples: Examples, view_at: Callable[[int], View], base: NativeBase, settings: Sampling
    ) -> Lookalikes:
        """Likeness is seen from the lesson's own pictures, so that what they all share doesn't count."""
        sums: dict[str, Tensor] = defaultdict(lambda: torch.zeros(()))
        overall = torch.zeros(())
        for index, image in enumerate(examples.images):
            image = image.without_ignored()
            features = view_at(index).features(
                torch.tensor([[0.0, 0, image.width, image.height], *image.xyxy.tolist()])
            )
            overall = overall + features[0] / len(examples.images)
            for name, feature in zip(image.names, features[1:], strict=True):
                sums[name] = sums[name] + feature
        means = torch.stack([sums[name] / count for name, count in examples.counts.items()])
        boxes = torch.cat(
            [torch.tensor(one.xyxy) / torch.tensor([one.width, one.height] * 2) for one in examples.images]
        )
        near = covered(GRID * ops.grow(boxes[:: len(boxes) // 2000 + 1], settings.near), GRID, GRID).any(1)
        centre = overall.lerp(base.statistics.background.mean, 0.6)
        return Lookalikes(means, centre, settings.alike * base.statistics.contrast, near.view(GRID, GRID))

    def alike(self, features: Tensor) -> Tensor:
        """Which RoI features, of boxes or of single patches, may be those of an instance."""
        return cosines_from(self.centre, features, self.means).amax(1) > self.least

    def far(self, places: Tensor) -> Tensor:
        """Which points, as shares of the width and height, lie where no example has been.

        Tokens carry their position, so negatives from there would teach that objects come nowhere else.
        """
        x, y = (GRID * places).long().clamp(0, GRID - 1).unbind(1)
        return ~self.near[y, x]
