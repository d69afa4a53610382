"""What imprinting takes from a lesson's images (section 3.1)."""

from collections.abc import Mapping
from dataclasses import dataclass

import torch
from torch import Tensor

from boxgraft.data import LabelledImage
from boxgraft.graft.samples import RANK
from boxgraft.inference.families import view_of
from boxgraft.inference.model import Model
from boxgraft.papers.expandable.classifier import Imprinting
from boxgraft.papers.expandable.presets import Imprint
from boxgraft.runtime.views import View
from boxgraft.statistics.gaussian import Gaussian
from boxgraft.structures.labels import BACKGROUND
from boxgraft.training.assignment import assign, labels_of
from boxgraft.training.prime_sampling import PrimeSampler


@dataclass(frozen=True)
class Impression:
    """All that is kept of some examples of one class. Each example has the same say."""

    foreground: Tensor
    background: Tensor
    """The means of the embeddings of proposals on the examples (equation 4), and of others beside them."""
    features: Gaussian
    details: Gaussian
    negatives: Gaussian

    def merged(self, other: "Impression") -> "Impression":
        share = other.features.count / (self.features.count + other.features.count)
        return Impression(
            self.foreground.lerp(other.foreground, share),
            self.background.lerp(other.background, share),
            self.features.merged(other.features),
            self.details.merged(other.details),
            self.negatives.merged(other.negatives),
        )


@dataclass(frozen=True)
class Seen:
    """An image's proposals on a model's last branch, and then its labelled boxes, each with its label."""

    view: View
    features: Tensor
    labels: Tensor

    @staticmethod
    def of(model: Model, image: LabelledImage, label_of: Mapping[str, int]) -> "Seen":
        branch = model.branches[-1]
        view = view_of(model, image, branch.patches)
        proposals = view.propose(branch.proposer).boxes
        boxes, labels, _ = assign(proposals, torch.tensor(image.xyxy), labels_of(image, label_of))
        # In two calls, since the first is the same whatever is labelled, and may be cached.
        return Seen(
            view, torch.cat([view.features(proposals), view.features(boxes[len(proposals) :])]), labels
        )


def impressions(
    model: Model,
    imprinting: Imprinting,
    seen: Seen,
    examples: LabelledImage,
    settings: Imprint,
    generator: torch.Generator,
) -> dict[str, Impression]:
    """Of each class that has a box in `examples`, all of which count."""
    sampler, view = PrimeSampler.of(settings.sampling, settings.bins), seen.view
    candidates = view.candidates(model.branches[-1].proposer)
    others = seen.features[seen.labels == BACKGROUND]
    if len(others) == 0:
        others = model.base.statistics.background.mean[None]
    found = {}
    for name in dict.fromkeys(examples.names):
        truth = torch.tensor(examples.select([each == name for each in examples.names]).xyxy)
        drawn = [
            sampler.among(torch.cat([candidates, box[None]]), box, settings.foreground, generator)
            for box in truth
        ]
        boxes, repeats = torch.cat(drawn).unique(dim=0, return_inverse=True)
        features, details = view.features(boxes)[repeats], view.details(boxes)[repeats]
        negatives = others[
            torch.randint(len(others), (settings.background * len(truth),), generator=generator)
        ]
        found[name] = Impression(
            imprinting.embed(features).mean(0),
            imprinting.embed(negatives).mean(0),
            *(Gaussian.of(values, len(truth), RANK) for values in (features, details, negatives)),
        )
    return found
