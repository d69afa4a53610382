"""Labelled images, and sets of them."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any, overload

import numpy as np
from numpy.typing import ArrayLike, NDArray
from PIL import Image

from boxgraft.data.images import describe, image_size
from boxgraft.data.names import as_names, name_key
from boxgraft.data.summary import Finding, Summary
from boxgraft.errors import BoxgraftError


@dataclass(frozen=True, eq=False)
class LabelledImage:
    """A picture and its boxes, in pixels of the upright image. No boxes means that it holds nothing."""

    source: Path | Image.Image | NDArray[Any]
    width: int
    height: int
    xyxy: NDArray[np.float32]
    names: list[str]
    difficult: NDArray[np.bool_]
    crowd: NDArray[np.bool_]

    @property
    def ignored(self) -> NDArray[np.bool_]:
        """The boxes that are neither examples nor background."""
        return self.difficult | self.crowd

    @property
    def name(self) -> str:
        """How a message refers to this image."""
        return describe(self.source)

    def select(self, keep: ArrayLike | slice) -> LabelledImage:
        """The same picture with the boxes picked by a mask, indices or a slice."""
        if not isinstance(keep, slice):
            keep = np.asarray(keep) if np.size(keep) else np.zeros(0, np.intp)
        index = np.arange(len(self.names))[keep]
        return replace(
            self,
            xyxy=self.xyxy[index],
            names=[self.names[i] for i in index],
            difficult=self.difficult[index],
            crowd=self.crowd[index],
        )

    def with_boxes(self, xyxy: NDArray[np.float32], names: list[str]) -> LabelledImage:
        """The same picture with these boxes in place of its own. None of them is ignored."""
        plain = np.zeros(len(names), bool)
        return replace(self, xyxy=xyxy, names=names, difficult=plain, crowd=plain)

    def without_ignored(self) -> LabelledImage:
        """The same picture with only the boxes that count."""
        return self.select(~self.ignored)


class Dataset(Sequence[LabelledImage]):
    """An immutable sequence of labelled images. `load_dataset` makes one from unchecked input."""

    def __init__(
        self,
        images: Iterable[LabelledImage],
        summary: Summary | None = None,
        background: Mapping[str, Path] | None = None,
    ) -> None:
        self._background = background or {}
        self._images = tuple(images)
        self._reading = summary or Summary()

    @cached_property
    def summary(self) -> Summary:
        """What the set holds, and what was mended, dropped or left out when it was read."""
        return replace(
            self._reading,
            images=len(self),
            boxes=sum(len(image.names) for image in self),
            empty=sum(not image.names for image in self),
            ignored=sum(int(image.ignored.sum()) for image in self),
        )

    @property
    def classes(self) -> list[str]:
        """The names that have boxes, in alphabetical order."""
        return sorted(
            {name for image in self for name in image.names}, key=lambda name: (name_key(name), name)
        )

    def only(self, classes: str | Iterable[str]) -> Dataset:
        """Every image, with only the boxes of these classes, in whichever spelling."""
        keys = set(map(name_key, as_names(classes)))
        kept = (image.select([name_key(name) in keys for name in image.names]) for image in self)
        return Dataset(kept, self._reading, self._background)

    def with_background(self) -> Dataset:
        """The set as it is scored: a YOLO set's images with no label file join it, as holding nothing.

        They are not learned from, since they may as well be photos that nobody has labelled yet.
        """
        if not self._background:
            return self
        findings = defaultdict(list, {kind: list(own) for kind, own in self._reading.findings.items()})
        findings[Finding.UNLABELLED] = [p for p in findings[Finding.UNLABELLED] if p not in self._background]
        images, none = list(self), np.zeros(0, bool)
        for place, path in self._background.items():
            try:
                images.append(
                    LabelledImage(path, *image_size(path), np.zeros((0, 4), np.float32), [], none, none)
                )
                findings[Finding.BACKGROUND].append(place)
            except BoxgraftError as error:
                findings[Finding.UNREADABLE].append(str(error))
        return Dataset(images, replace(self._reading, findings={k: v for k, v in findings.items() if v}))

    @overload
    def __getitem__(self, index: int) -> LabelledImage: ...
    @overload
    def __getitem__(self, index: slice) -> Dataset: ...
    def __getitem__(self, index: int | slice) -> LabelledImage | Dataset:
        return (
            Dataset(self._images[index], self._reading) if isinstance(index, slice) else self._images[index]
        )

    def __iter__(self) -> Iterator[LabelledImage]:
        return iter(self._images)

    def __len__(self) -> int:
        return len(self._images)

    def __repr__(self) -> str:
        return f"<Dataset: {self.summary.headline}>"
