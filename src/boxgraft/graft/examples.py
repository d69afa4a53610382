"""A lesson's images, with each example in one of the folds that are held out in turn."""

from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import torch
from numpy.typing import NDArray

from boxgraft.data import LabelledImage
from boxgraft.runtime import cache
from boxgraft.runtime.extractor import digest

FOLDS = 3
KEPT = -1
"""The fold of what is never held out."""
MEASURED = 60
"""Images. More would add little to the held-out figures."""


@dataclass(frozen=True)
class Examples:
    images: Sequence[LabelledImage]
    counts: dict[str, int]
    """The boxes of each class to learn. Those of any other class are known to be something else."""
    folds: list[NDArray[np.int64]]
    """For each image, that of each of its boxes."""
    image_folds: list[int]
    """That of the rest of each image."""
    hashes: tuple[str, ...]

    @staticmethod
    def of(
        images: Sequence[LabelledImage],
        counts: dict[str, int],
        taught_before: Collection[str],
        generator: torch.Generator,
    ) -> Examples:
        """An image stays in one fold, unless it is the only one. Each fold gets its share of every class."""
        hashes = [_hashes(image, counts) for image in images]
        fresh = [np.array([bool(one) and one not in taught_before for one in own], bool) for own in hashes]
        image_folds = [KEPT] * len(images)
        if sum(own.any() for own in fresh) > 1:
            held: list[Counter[str]] = [Counter() for _ in range(FOLDS)]
            for index in torch.randperm(len(images), generator=generator)[:MEASURED].tolist():
                names = images[index].select(fresh[index]).names
                if names:
                    image_folds[index] = min(
                        range(FOLDS),
                        key=lambda fold: (sum(held[fold][n] / counts[n] for n in names), held[fold].total()),
                    )
                    held[image_folds[index]].update(names)
            folds = [np.where(own, fold, KEPT) for own, fold in zip(fresh, image_folds, strict=True)]
        else:
            folds = [
                np.where(own, _dealt(image.names), KEPT) for own, image in zip(fresh, images, strict=True)
            ]
        # A class that lies in one fold alone can't do without it.
        places: dict[str, set[int]] = {name: set() for name in counts}
        for image, own, marks in zip(images, folds, hashes, strict=True):
            for name, fold, mark in zip(image.names, own.tolist(), marks, strict=True):
                if mark:
                    places[name].add(fold)
        folds = [
            np.where([len(places.get(name, ())) > 1 for name in image.names], own, KEPT).astype(np.int64)
            for image, own in zip(images, folds, strict=True)
        ]
        return Examples(
            images, counts, folds, image_folds, tuple(one for own in hashes for one in own if one)
        )

    @cached_property
    def label_of(self) -> dict[str, int]:
        return {name: label for label, name in enumerate(self.counts)}

    def held_out(self, fold: int) -> dict[int, LabelledImage]:
        """By its index, each image that has examples in this fold, with all its other boxes ignored."""
        return {
            index: replace(image, difficult=own != fold)
            for index, (image, own) in enumerate(zip(self.images, self.folds, strict=True))
            if (own == fold).any()
        }

    def without(self, fold: int | None) -> dict[int, LabelledImage]:
        """By its index, each image that is left with boxes to train on. Those of this fold are ignored."""
        left = (
            replace(image, difficult=image.difficult | (own == fold))
            for image, own in zip(self.images, self.folds, strict=True)
        )
        return {index: image for index, image in enumerate(left) if not image.ignored.all()}


def _hashes(image: LabelledImage, names: Collection[str]) -> list[str]:
    """Of each box, or nothing if it is no example."""
    content = digest(image.source)
    return [
        cache.key(content, box)[:10] if name in names and not ignored else ""
        for box, name, ignored in zip(image.xyxy.round().tolist(), image.names, image.ignored, strict=True)
    ]


def _dealt(names: Sequence[str]) -> list[int]:
    """Each class's boxes go to the folds in turn."""
    seen: Counter[str] = Counter()
    folds = []
    for name in names:
        folds.append(seen[name] % FOLDS)
        seen[name] += 1
    return folds
