"""What imprinting takes from a lesson's images (section 3.1)."""

from collections.abc import Mapping
from dataclasses import dataclass

import torch
from torch import Tensor

from boxgraft.data import LabelledImage
from boxgraft.inference.base import NativeBase
from boxgraft.papers.expandable.base import Imprinted
from boxgraft.papers.expandable.classifier import Imprinting
from boxgraft.papers.expandable.presets import Imprint
from boxgraft.runtime.views import View
from boxgraft.statistics.gaussian import Gaussian
from boxgraft.structures.labels import BACKGROUND
from boxgraft.training.assignment import assign, labels_of
from boxgraft.training.prime_sampling import PrimeSampler

RANK = 16
"""The directions that a class's statistics keep."""


@dataclass(frozen=True)
class Impression:
    """What some examples of one class give."""

    kept: Imprinted
    background: Tensor
    """The mean of the embeddings of proposals beside them."""

    def merged(self, other: Impression) -> Impression:
        old, new = self.kept, other.kept
        share = new.features.count / (old.features.count + new.features.count)
        statistics = old.features.merged(new.features), old.negatives.merged(new.negatives)
        return Impression(
            Imprinted(old.weight.lerp(new.weight, share), *statistics),
            self.background.lerp(other.background, share),
        )


@dataclass(frozen=True)
class Seen:
    """An image's proposals, and then its labelled boxes, each with its label."""

    view: View
    features: Tensor
    labels: Tensor

    @staticmethod
    def of(base: NativeBase, image: LabelledImage, label_of: Mapping[str, int]) -> Seen:
        # The paper counts on proposals that are free of class.
        view = base.view(image, base.scale)
        proposals = view.propose(base.open_proposer).boxes
        boxes, labels, _ = assign(proposals, torch.tensor(image.xyxy), labels_of(image, label_of))
        # In two calls, since the first is the same whatever is labelled, and may be cached.
        return Seen(
            view, torch.cat([view.features(proposals), view.features(boxes[len(proposals) :])]), labels
        )


def impressions(
    base: NativeBase,
    imprinting: Imprinting,
    seen: Seen,
    examples: LabelledImage,
    settings: Imprint,
    generator: torch.Generator,
) -> dict[str, Impression]:
    """Of each class that has a box in `examples`, all of which count."""
    sampler, view = PrimeSampler.of(settings.sampling, settings.bins), seen.view
    candidates = view.candidates(base.open_proposer)
    others = seen.features[seen.labels == BACKGROUND]
    if len(others) == 0:
        others = base.statistics.background.mean[None]
    found = {}
    for name in dict.fromkeys(examples.names):
        truth = torch.tensor(examples.select([each == name for each in examples.names]).xyxy)
        drawn = [
            sampler.among(torch.cat([candidates, box[None]]), box, settings.foreground, generator)
            for box in truth
        ]
        boxes, repeats = torch.cat(drawn).unique(dim=0, return_inverse=True)
        features = view.features(boxes)[repeats]
        negatives = others[
            torch.randint(len(others), (settings.background * len(truth),), generator=generator)
        ]
        statistics = (Gaussian.of(values, len(truth), RANK) for values in (features, negatives))
        kept = Imprinted(imprinting.embed(features).mean(0), *statistics)
        found[name] = Impression(kept, imprinting.embed(negatives).mean(0))
    return found
