"""The one check after all readers: it mends what has one right mending, and notes everything it does."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import replace
from itertools import compress
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from boxgraft.data import limits
from boxgraft.data.dataset import Dataset, LabelledImage
from boxgraft.data.formats.shapes import turned_box
from boxgraft.data.images import size_and_orientation
from boxgraft.data.names import name_key, storable, tidy
from boxgraft.data.record import Box, Corners, Record
from boxgraft.data.summary import Finding, Summary
from boxgraft.errors import BoxgraftError

Size = tuple[float, float]

_THINNEST = 0.05
"""In pixels. The corners of a thinner box may coincide in float32."""
_ROUNDING = 0.05
"""By so many pixels, fractions written to six places pass the edge. That is not worth a remark."""


class Check:
    """Collects records, and gives them back as a sound dataset."""

    def __init__(self) -> None:
        self.findings: dict[Finding, list[str]] = defaultdict(list)
        self.images: list[LabelledImage] = []
        self._keys: dict[str, str] = {}
        self._reach = 0.0
        """The largest coordinate that was given in pixels, until one is above 2."""

    def note(self, finding: Finding, *places: str) -> None:
        self.findings[finding] += places

    def add(self, record: Record, source: Path | Image.Image | NDArray[Any], place: str) -> None:
        """Take one image's labels. `place` is how findings and errors refer to them."""
        try:
            size, orientation = size_and_orientation(source)
        except BoxgraftError as error:
            if record.file is None:
                raise BoxgraftError(f"{place}: {error}") from error
            return self.note(Finding.UNREADABLE, str(error))

        stated = record.size if all(1 <= side <= limits.PIXELS for side in record.size) else size
        if _same_shape(stated, size):
            orientation = 1
        elif orientation > 4 and _same_shape(stated, size[::-1]):
            self.note(Finding.TURNED, place)
        else:
            sizes = "{:g}x{:g} stated, {}x{} found".format(*stated, *size)
            return self.note(Finding.WRONG_SIZE, f"{place}, {sizes}")
        if sorted(stated) != sorted(size):
            self.note(Finding.SCALED, place)
        for finding in record.findings:
            self.note(finding, place)

        boxes = list(self._mended(record, (1, 1) if record.fractions else stated, size, orientation, place))
        self.images.append(
            LabelledImage(
                source,
                *size,
                xyxy=np.array([box.xyxy for box in boxes], np.float32).reshape(-1, 4),
                names=[box.name for box in boxes],
                difficult=np.array([box.difficult for box in boxes], bool),
                crowd=np.array([box.crowd for box in boxes], bool),
            )
        )

    def count_lone_crowds(self) -> None:
        """A class whose boxes are all crowds would have no examples: its exporter meant something else."""
        crowded = [image for image in self.images if image.crowd.any()]
        lone = {name_key(name): name for image in crowded for name in compress(image.names, image.crowd)}
        for image in self.images if lone else []:
            for name in compress(image.names, ~image.crowd):
                lone.pop(name_key(name), None)
        for image in crowded:
            image.crowd[[name_key(name) in lone for name in image.names]] = False
        self.note(Finding.NOT_CROWDS, *lone.values())

    def dataset(self, summary: Summary, background: Mapping[str, Path] | None = None) -> Dataset:
        """Everything added, with each class under its most frequent spelling."""
        if 0 < self._reach <= 2:
            raise BoxgraftError(
                "every box lies within two pixels of the corner: give pixels, not fractions of the image"
            )
        usual: dict[str, str] = {}
        spelling = {}
        for name, _ in Counter(name for image in self.images for name in image.names).most_common():
            spelling[name] = usual.setdefault(name_key(name), tidy(storable(name)))
            if spelling[name] != tidy(name):
                self.note(Finding.RESPELLED, f"{name!r} as {spelling[name]!r}")
        if len(usual) > limits.CLASSES:
            raise BoxgraftError(
                f"the labels name {len(usual):,} classes, and the limit is {limits.CLASSES:,}"
            )
        images = self.images
        if any(name != spelled for name, spelled in spelling.items()):
            images = [replace(image, names=[spelling[name] for name in image.names]) for image in images]
        return Dataset(
            images,
            replace(summary, findings={kind: places for kind, places in self.findings.items() if places}),
            background,
        )

    def _mended(self, record: Record, frame: Size, size: Size, orientation: int, place: str) -> Iterator[Box]:
        width, height = size
        wider, taller = width / frame[0], height / frame[1]
        seen = set()
        for name, corners, difficult, crowd, turn in record.boxes:
            if name not in self._keys:
                self._keys[name] = _checked_key(name, place)
            if not record.fractions and self._reach <= 2:
                self._reach = max(self._reach, *corners)
            x0, y0, x1, y1 = corners[0] * wider, corners[1] * taller, corners[2] * wider, corners[3] * taller
            inside: Corners | None = (x0, y0, x1, y1)
            sound = 0 <= x0 <= x1 - _THINNEST and x1 <= width and 0 <= y0 <= y1 - _THINNEST and y1 <= height
            if turn or orientation != 1 or not sound:
                if not math.isfinite(sum(corners) + turn):
                    raise BoxgraftError(f"{place}: a box of {name!r} has corners that are not finite numbers")
                if x0 > x1 or y0 > y1:
                    self.note(Finding.REORDERED, place)
                inside = self._clipped(_upright(corners, frame, size, orientation), turn, size, place)
            if inside and (identity := (self._keys[name], inside)) in seen:
                self.note(Finding.REPEATED, place)
            elif inside:
                seen.add(identity)
                yield Box(name, inside, difficult, crowd)

    def _clipped(self, corners: Corners, turn: float, size: Size, place: str) -> Corners | None:
        """The part of a box, once it is turned, that lies in the image, if that is anything."""
        x0, y0, x1, y1 = turned_box(corners, turn) if turn and max(map(abs, corners)) < 1e100 else corners
        inside = (max(x0, 0), max(y0, 0), min(x1, size[0]), min(y1, size[1]))
        if turn:
            self.note(Finding.BOUNDED, place)
        if min(x1 - x0, y1 - y0) < _THINNEST:
            self.note(Finding.NO_AREA, place)
        elif not min(inside[2] - inside[0], inside[3] - inside[1]) >= _THINNEST:
            self.note(Finding.OUTSIDE, place)
        else:
            if max(-x0, -y0, x1 - size[0], y1 - size[1]) > _ROUNDING:
                self.note(Finding.CLIPPED, place)
            return inside
        return None


def _checked_key(name: str, place: str) -> str:
    if len(name) > limits.NAME_LENGTH:
        raise BoxgraftError(
            f"{place}: the name {name[:20]!r}... is over {limits.NAME_LENGTH} characters long"
        )
    if not name_key(name):
        raise BoxgraftError(f"{place}: a box has no class name")
    return name_key(name)


def _same_shape(one: Size, other: Size) -> bool:
    """Whether one size is the other resized, give or take the rounding of the smaller to whole pixels."""
    (width, height), (large_width, large_height) = sorted([one, other], key=sum)
    return abs(width * large_height - height * large_width) <= max(large_width, large_height)


def _upright(corners: Corners, frame: Size, size: Size, orientation: int) -> Corners:
    """A box in a frame that is stored with this EXIF orientation, as ordered corners in upright pixels."""
    x0, y0, x1, y1 = corners
    across, down = frame
    if orientation > 4:
        x0, y0, x1, y1, across, down = y0, x0, y1, x1, down, across
        if orientation in (6, 7):
            x0, x1 = across - x0, across - x1
        if orientation in (7, 8):
            y0, y1 = down - y0, down - y1
    wider, taller = size[0] / across, size[1] / down
    return min(x0, x1) * wider, min(y0, y1) * taller, max(x0, x1) * wider, max(y0, y1) * taller
