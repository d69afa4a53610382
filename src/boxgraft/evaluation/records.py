"""The labels and detections of a whole set as flat record arrays, which both scoring rules read."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from boxgraft.data import LabelledImage, name_key
from boxgraft.evaluation.matching import match
from boxgraft.structures import Detections

_BOX = [("image", np.int64), ("label", np.int64), ("xyxy", np.float64, (4,))]
TRUTH = np.dtype([*_BOX, ("difficult", np.bool_), ("crowd", np.bool_)])
FOUND = np.dtype([*_BOX, ("score", np.float64), ("right", np.bool_), ("excused", np.bool_)])


@dataclass(frozen=True, eq=False)
class Records:
    """All that an evaluation saw, in the order of the images. A label is a place in `names`."""

    images: Sequence[LabelledImage]
    names: list[str]
    scored: int
    """So many of the names are scored. Each of the rest is only the model's, or only the data's."""
    truth: np.ndarray
    found: np.ndarray

    def found_as(self, names: Iterable[str]) -> np.ndarray:
        return self.found[np.isin(self.found["label"], [self.names.index(name) for name in names])]

    def by_image(self) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        starts = range(1, len(self.images))
        parts = (np.split(one, one["image"].searchsorted(starts)) for one in (self.truth, self.found))
        return zip(*parts, strict=True)


def tabulate(
    images: Iterable[LabelledImage], detections: Iterable[Detections], classes: Sequence[str]
) -> tuple[np.ndarray, np.ndarray]:
    """TRUTH and FOUND records of the boxes of `classes`. A label is a place in `classes`."""
    labels = {name_key(name): label for label, name in enumerate(classes)}
    truth, found = [], []
    for index, (image, seen) in enumerate(zip(images, detections, strict=True)):
        truth.append(_records(TRUTH, index, image, labels, difficult=image.difficult, crowd=image.crowd))
        matches = match(seen, image)
        verdicts = {"right": matches.right, "excused": matches.excused}
        found.append(_records(FOUND, index, seen, labels, score=seen.scores, **verdicts))
    return np.concatenate(truth), np.concatenate(found)


def _records(
    dtype: np.dtype,
    image: int,
    boxes: LabelledImage | Detections,
    labels: Mapping[str, int],
    **columns: np.ndarray,
) -> np.ndarray:
    records = np.zeros(len(boxes.names), dtype)
    records["image"] = image
    records["label"] = [labels.get(name_key(name), -1) for name in boxes.names]
    records["xyxy"] = boxes.xyxy
    for column, values in columns.items():
        records[column] = values
    return records[records["label"] >= 0]
