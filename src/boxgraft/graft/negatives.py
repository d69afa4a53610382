"""People box some instances and leave the rest. This sorts out which unboxed things may be negatives."""

from collections.abc import Callable
from functools import cache
from math import comb

import torch
from torch import Tensor

from boxgraft.graft.samples import RANK, Samples, folds
from boxgraft.heads.discriminants import Gate, cosines_from
from boxgraft.heads.proposer import Proposer
from boxgraft.runtime.views import FeatureMaps
from boxgraft.statistics.gaussian import Gaussian
from boxgraft.structures import ops
from boxgraft.training.scenes import covered

ALIKE_PATCH = 0.3
"""The `resemblance` from which a patch may lie on an unboxed instance."""
AN_OBJECT = 0.4
"""The quality from which a general proposal may be an object of a class that is yet to be taught."""
FEWEST_EXAMPLES, FOLDS = 4, 10
SIGNIFICANT = 0.01


def resemblance(features: Tensor, means: Tensor, centre: Tensor) -> Tensor:
    """(N,): the cosine to the nearest of `means`, seen from `centre`."""
    return cosines_from(centre, features, means).amax(1)


def plain_background(maps: FeatureMaps, general: Proposer, usual: Tensor) -> Callable[[int], Tensor]:
    """For an image of `maps`, the patches (H, W) that are like no labelled class and lie on no object."""
    sums: dict[str, Tensor] = {}
    counts: dict[str, int] = {}
    overall = torch.zeros_like(usual)
    for index, image in enumerate(maps.images):
        view = maps.view(index)
        overall += view.patch_features.mean((0, 1)) / len(maps)
        for name, feature in zip(image.names, view.features(torch.tensor(image.xyxy)), strict=True):
            sums[name], counts[name] = sums.get(name, 0) + feature, counts.get(name, 0) + 1
    means = torch.stack([sums[name] / counts[name] for name in sums])
    centre = overall.lerp(usual, 0.3)

    @cache
    def patches(index: int) -> Tensor:
        view = maps.view(index)
        rows, columns = view.raw.shape[:2]
        taken = resemblance(view.patch_features.flatten(0, 1), means, centre) > ALIKE_PATCH
        found = general.propose(view.tokens)
        taken |= covered(ops.grow(found.boxes[found.quality > AN_OBJECT], 0.6), rows, columns).any(1)
        return (~taken).view(rows, columns).float()

    return patches


def decoys(examples: Samples, suspects: Samples) -> Samples:
    """Those of `suspects`, unboxed things that would be detected as a class, that are something else.

    Held-out examples act as spies. An unboxed instance is scored as they are by a discriminant between
    boxed and unboxed, and only what scores clearly beyond them is a decoy. Things of another size than
    the examples are let be, since people often skip the small and the half-hidden.
    """
    none = suspects[torch.zeros(len(suspects), dtype=torch.bool)]
    if len(examples) < FEWEST_EXAMPLES:
        return none
    suspects = suspects[
        (suspects.size > examples.size.min() / 1.25) & (suspects.size < examples.size.max() * 1.25)
    ]
    if len(suspects) < FEWEST_EXAMPLES:
        return none
    both = Samples.join([examples, suspects])
    boxed = both.label >= 0
    fold = folds(both, FOLDS) if len(examples.image.unique()) > 1 else torch.arange(len(both)) % FOLDS
    position = torch.zeros(len(both))
    for held in (fold == number for number in fold.unique()):
        right, wrong = both.details[~held & boxed], both.details[~held & ~boxed]
        if len(right) > 1 and len(wrong) > 1:
            # The suspects' own spread is left out, since its main direction may be the very one sought.
            middle = Gaussian(len(wrong), wrong.mean(0), wrong[:0])
            position[held] = Gate(Gaussian.of(right, len(right), RANK), middle).position(both.details[held])
    beyond = position > position[boxed].quantile(0.9, interpolation="higher")
    luck = _chance(len(examples), len(suspects), int((beyond & boxed).sum()), int(beyond.sum()))
    return suspects[beyond[~boxed]] if luck < SIGNIFICANT else none


def _chance(boxed: int, unboxed: int, few: int, drawn: int) -> float:
    """That so `few` boxed things are among those `drawn`, if all are alike: Fisher's exact test."""
    ways = sum(comb(boxed, count) * comb(unboxed, drawn - count) for count in range(few + 1))
    return ways / comb(boxed + unboxed, drawn)
