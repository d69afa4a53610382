"""A base of the `dinov2` family: a proposer and rows on a frozen vision transformer."""

from dataclasses import dataclass

import torch
from torch import Tensor

from boxgraft.backbones.adapter import Adapter
from boxgraft.heads.proposer import Proposer
from boxgraft.heads.rows import Classifier
from boxgraft.inference.base import NativeBase
from boxgraft.inference.merging import merged
from boxgraft.runtime.extractor import Extractor
from boxgraft.runtime.views import Picture, TokenView, Views
from boxgraft.structures.results import Result


@dataclass(frozen=True)
class VitBase(NativeBase):
    patches: int
    proposer: Proposer
    general: Proposer
    """The proposer before it grew used to the base classes, and so to shunning all other objects."""
    lowest: int
    """The fewest patches that its speed preset gives an image."""

    @property
    def scale(self) -> int:
        return self.patches

    @property
    def open_proposer(self) -> Proposer:
        return self.general

    def view(self, image: Picture, scale: int, adapter: Adapter | None = None) -> TokenView:
        return TokenView.of(Extractor(self.backbone, adapter), image, scale)

    def detect(self, views: Views, threshold: float | Tensor, classifier: Classifier | None = None) -> Result:
        view, parts, classifier = views.at(self.patches, None), [], classifier or self
        for proposer, names in ((self.proposer, self.classes), (self.general, classifier.learned)):
            if names:
                # A quality is about an IoU squared, so a sure box scores about its IoU, and never more.
                proposals = view.propose(proposer, threshold * threshold)
                probabilities = classifier.probabilities(view.features(proposals.boxes))
                own = torch.tensor([name in names for name in classifier.classes])
                scores = (probabilities * proposals.quality[:, None]).sqrt() * own
                parts.append(Result.over(threshold, proposals.boxes, probabilities, scores))
        return merged(Result.join(parts)).best_first(threshold)
