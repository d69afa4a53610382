"""Detection: an image goes down to the base and the domains once, and their results are settled here."""

import warnings
from collections.abc import Collection
from dataclasses import replace

import torch
from torch import Tensor

from boxgraft.defaults import THRESHOLD
from boxgraft.inference.corrections import Corrector
from boxgraft.inference.domain import DomainDetector, regions_of
from boxgraft.inference.merging import MOST, merged
from boxgraft.inference.model import Model
from boxgraft.inference.settling import settle
from boxgraft.runtime.views import Picture, Views
from boxgraft.structures import Detections
from boxgraft.structures.results import Result

FAINTEST = 0.02
"""Lower scores are never reported."""
UNWEIGHED = 0.7
"""The probability that a taught class needs against a sure base class of which there are no statistics."""


class Pipeline:
    """A model, with what can be worked out before any image comes."""

    def __init__(self, model: Model) -> None:
        self.model, self.names = model, list(model.label_of)
        native = model.base.native
        self.domains = [DomainDetector(domain, native) for domain in model.domains]
        self.corrector = Corrector(model)
        self.weighed = torch.tensor([name in {*native.classes, *model.grafted} for name in self.names])
        self.all_weighed = bool(self.weighed.all())

    def detect(self, image: Picture, threshold: float, names: Collection[str] | None = None) -> Detections:
        """The detections of `names`, or else of every class that is not hidden."""
        wanted = self.model.classes if names is None else names
        result = self.find(self.model.base.native.views(image), torch.tensor(threshold), wanted)
        return self.detections(result).only(wanted)

    def detections(self, result: Result) -> Detections:
        if (result.scores >= THRESHOLD).sum() >= MOST:
            warnings.warn(f"an image holds more than {MOST} objects; only the best are given", stacklevel=2)
        names = [self.names[label] for label in result.labels.tolist()]
        return Detections(result.boxes.numpy(), result.scores.numpy(), names)

    def find(self, views: Views, threshold: Tensor, wanted: Collection[str] | None = None) -> Result:
        """The best first. Parts that have no bearing on the `wanted` classes are not run."""
        return self._settled(*self._parts(views, threshold, wanted)).best_first(threshold)

    def examine(self, image: Picture) -> Result:
        """`find` for every score, where each proposal has the probabilities of the whole model."""
        nothing = torch.zeros(())
        base, taught = self._parts(self.model.base.native.views(image), nothing, None)
        result = self._settled(base, taught).best_first(nothing)
        if not (base and taught):
            return result
        new, old = (part.probabilities_at(result.proposals) for part in (taught, base))
        return replace(result, probabilities=new + (1 - new.sum(1, keepdim=True)).clamp(min=0) * old)

    def _parts(
        self, views: Views, threshold: Tensor, wanted: Collection[str] | None
    ) -> tuple[Result | None, Result | None]:
        model, domains, base = self.model, self.domains, None
        # A box that is shown by default has its say at any threshold, so a higher one only takes away.
        least = threshold.clamp(FAINTEST, THRESHOLD)
        asked = set(self.names if wanted is None else wanted)
        if not (asked and self.all_weighed and asked.isdisjoint(model.base.classes)):
            base = model.base.detect(views, least).relabelled(model.base.classes, model.label_of)
            base = self.corrector.corrected(views, base)
        if asked.isdisjoint(model.base.classes):  # else any domain may take an object from the base
            domains = [one for one in domains if not asked.isdisjoint(one.domain.classes)]
        regions = regions_of(views, domains, least)
        parts = [
            one.detect(views, regions, least).relabelled(list(one.domain.classes), model.label_of)
            for one in domains
        ]
        return base, merged(Result.join(parts)).best_first(least) if parts else None

    def _settled(self, base: Result | None, taught: Result | None) -> Result:
        if not (base and taught):
            only = base or taught
            assert only
            return only
        # A class with statistics has had its say in the domain's head. Any other has only the base's word.
        needed = torch.where(self.weighed[base.labels], 0, UNWEIGHED * base.scores.square())
        sureness = taught.probabilities_at(taught.boxes).gather(1, taught.labels[:, None])
        alike = taught.probabilities_at(base.boxes)[:, taught.labels] >= THRESHOLD**2  # a score is a root
        scores = settle(base.found, taught.found, needed[:, None] <= sureness.T, alike)
        return replace(Result.join([base, taught]), scores=torch.cat(scores))
