"""What a detector found in one image."""

from __future__ import annotations  # or `help` spells out every alias in a signature

import math
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, overload

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from boxgraft import notebook
from boxgraft.data import ImageSource, load_image, name_key
from boxgraft.drawing import draw
from boxgraft.errors import BoxgraftError
from boxgraft.text import tally

if TYPE_CHECKING:
    import supervision

Selection = NDArray[np.bool_] | NDArray[np.intp] | Sequence[int] | slice


@dataclass(frozen=True, eq=False)
class Detection:
    """One object."""

    name: str
    score: float
    xyxy: NDArray[np.float32]
    id: int | None = None
    """The number of its track, if it was tracked."""


@dataclass(frozen=True, eq=False)
class Detections:
    """Boxes in pixels of the upright image, best score first. It is a sequence of `Detection`."""

    xyxy: NDArray[np.float32]
    scores: NDArray[np.float32]
    names: list[str]
    classes: Sequence[str] = field(default=(), repr=False)
    """All that the detector knows, found here or not."""
    path: Path | None = None
    """The image's file, if it came from one."""
    ids: NDArray[np.int_] | None = None
    """In a tracked video, the number that each object keeps from frame to frame."""

    def __len__(self) -> int:
        return len(self.names)

    def __iter__(self) -> Iterator[Detection]:
        return (self[place] for place in range(len(self)))

    @overload
    def __getitem__(self, keep: int | np.integer[Any]) -> Detection: ...

    @overload
    def __getitem__(self, keep: Selection) -> Detections: ...

    def __getitem__(self, keep: int | np.integer[Any] | Selection) -> Detection | Detections:
        """One detection by its place, or those picked by a mask, indices or a slice."""
        if isinstance(keep, int | np.integer):
            id = None if self.ids is None else int(self.ids[keep])
            return Detection(self.names[keep], float(self.scores[keep]), self.xyxy[keep], id)
        index = np.arange(len(self))[keep]
        names, ids = [self.names[i] for i in index], None if self.ids is None else self.ids[index]
        return replace(self, xyxy=self.xyxy[index], scores=self.scores[index], names=names, ids=ids)

    def only(self, names: Collection[str]) -> Detections:
        """The detections with one of these names, in any spelling."""
        wanted = set(map(name_key, [names] if isinstance(names, str) else names))
        return self[np.array([name_key(name) in wanted for name in self.names], bool)]

    def inside(self, width: int, height: int) -> Detections:
        """The same boxes cut to an image of this size, as a label must be. A host's may reach past it."""
        xyxy = self.xyxy.clip(0, [width, height, width, height]).astype(np.float32)
        return replace(self, xyxy=xyxy)[(xyxy[:, 2:] - xyxy[:, :2]).prod(1) > 0]

    def counts(self) -> Counter[str]:
        """How many there are of each class, the commonest first. A class that was not found counts 0."""
        return Counter(dict(Counter(self.names).most_common()))

    def crops(self, image: ImageSource | None = None) -> list[Image.Image]:
        """The pixels in each box. `image` may be left out if the detections came from a file."""
        picture = self._picture(image)

        def span(low: float, high: float, size: int) -> tuple[int, int]:
            start = min(max(math.floor(low), 0), size - 1)
            return start, min(max(math.ceil(high), start + 1), size)

        spans = ((span(x0, x1, picture.width), span(y0, y1, picture.height)) for x0, y0, x1, y1 in self.xyxy)
        return [picture.crop((x0, y0, x1, y1)) for (x0, x1), (y0, y1) in spans]

    def plot(self, image: ImageSource | None = None) -> Image.Image:
        """A copy of the image with the boxes drawn. `image` may be left out as for `crops`."""
        return draw(self._picture(image), self.xyxy, self.names, self.scores, self.ids)

    def rows(self) -> list[dict[str, Any]]:
        """Plain values for each detection, as `pandas.DataFrame` and `csv.DictWriter` take them."""
        return [
            {
                **({} if self.path is None else {"image": str(self.path)}),
                **({} if one.id is None else {"id": one.id}),
                "name": one.name,
                "score": one.score,
                **dict(zip(("xmin", "ymin", "xmax", "ymax"), one.xyxy.tolist(), strict=True)),
            }
            for one in self
        ]

    def to_supervision(self, classes: Sequence[str] | None = None) -> supervision.Detections:
        """The same boxes for supervision's annotators and trackers, with the names under `class_name`.

        A `class_id` is a position in `classes`, by default the detector's, so it holds from image to image.
        """
        try:
            import supervision
        except ImportError:
            raise BoxgraftError(
                "this needs supervision: pip install '.[supervision]' in boxgraft's folder"
            ) from None

        listed = (self.classes or sorted(set(self.names))) if classes is None else classes
        ids = {name: id for id, name in enumerate(listed)}
        if missing := set(self.names) - set(ids):
            raise BoxgraftError(f"{min(missing)!r} was detected, but is not among the classes given")
        return supervision.Detections(
            xyxy=self.xyxy.copy(),
            confidence=self.scores.copy(),
            class_id=np.array([ids[name] for name in self.names], int),
            tracker_id=None if self.ids is None else self.ids.copy(),
            data={"class_name": np.array(self.names, str)},
        )

    def _picture(self, image: ImageSource | None) -> Image.Image:
        if (source := self.path if image is None else image) is None:
            raise BoxgraftError("these detections did not come from an image file: pass the image")
        return load_image(source)

    def _repr_html_(self) -> str:
        rows = replace(self, path=None).rows()
        parts = [notebook.paragraph(f"{self.path}: " * bool(self.path) + tally(self.names))]
        with suppress(BoxgraftError):  # an image in memory is not kept, and a file may have gone
            parts.append(notebook.picture(self.plot()))
        return "".join(parts) + notebook.table(list(rows[0]) if rows else [], map(dict.values, rows))
