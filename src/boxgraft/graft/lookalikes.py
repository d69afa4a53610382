"""People box some instances and leave the rest. One rule says whether an unboxed thing may be an instance."""

from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass

import torch
from torch import Tensor

from boxgraft.graft.examples import Examples
from boxgraft.inference.base import NativeBase
from boxgraft.runtime.views import View
from boxgraft.statistics.classes import cosines_from


@dataclass(frozen=True)
class Lookalikes:
    means: Tensor
    centre: Tensor
    alike: float

    @staticmethod
    def of(
        examples: Examples, view_at: Callable[[int], View], base: NativeBase, alike: float
    ) -> "Lookalikes":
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
        return Lookalikes(means, overall.lerp(base.statistics.background.mean, 0.6), alike)

    def may_be_instances(self, features: Tensor) -> Tensor:
        """For the RoI features of boxes or of single patches, in any shape."""
        cosines = cosines_from(self.centre, features.flatten(0, -2), self.means)
        return (cosines.amax(1) > self.alike).view(features.shape[:-1])
