"""Examples given in Python: tuples of an image, its boxes and their names, or a supervision dataset."""

from collections.abc import Iterable, Iterator, Sequence
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from PIL import Image

from boxgraft.data.check import Check
from boxgraft.data.dataset import Dataset, LabelledImage
from boxgraft.data.images import ImageSource
from boxgraft.data.record import Box, Record
from boxgraft.data.summary import Summary
from boxgraft.errors import BoxgraftError

type Example = tuple[ImageSource, ArrayLike, str | Sequence[str]] | LabelledImage
"""An image, its boxes as xyxy in upright pixels, and a name for each box or one name for all."""

_PICTURE = (str, PathLike, Image.Image, np.ndarray)


def from_memory(data: Any) -> Dataset:
    """One example, an iterable of them, or a `supervision.DetectionDataset`, checked like any file."""
    if hasattr(data, "annotations") and hasattr(data, "image_paths"):  # Spares importing supervision.
        data = _from_supervision(data)
    elif isinstance(data, LabelledImage) or (
        isinstance(data, tuple) and data and isinstance(data[0], _PICTURE)
    ):
        data = [data]
    elif not isinstance(data, Iterable):
        raise BoxgraftError(f"expected a path, a dataset or (image, boxes, names), not {type(data).__name__}")

    check = Check()
    for number, example in enumerate(data, 1):
        place = f"example {number}"
        if isinstance(example, LabelledImage):
            source, boxes = example.source, _boxes(example.xyxy, example.names, place)
            flags = zip(boxes, example.difficult, example.crowd, strict=True)
            boxes = [box._replace(difficult=difficult, crowd=crowd) for box, difficult, crowd in flags]
        elif isinstance(example, tuple | list) and len(example) == 3:
            source, boxes = example[0], _boxes(example[1], example[2], place)
        else:
            raise BoxgraftError(f"{place}: expected (image, boxes, names), not {type(example).__name__}")
        check.add(
            Record(None, boxes=boxes), Path(source) if isinstance(source, str | PathLike) else source, place
        )
    if not check.images:
        raise BoxgraftError("no examples were given")
    return check.dataset(Summary())


def _boxes(xyxy: Any, names: Any, place: str) -> list[Box]:
    try:
        corners = np.atleast_2d(np.asarray(xyxy, float))
    except (TypeError, ValueError, RuntimeError) as error:
        raise BoxgraftError(f"{place}: boxes must be numbers, as rows of x0, y0, x1, y1") from error
    if not corners.size:
        corners = corners.reshape(0, 4)
    if corners.shape[1:] != (4,):
        raise BoxgraftError(f"{place}: boxes must have the shape (N, 4), not {corners.shape}")
    names = (
        list(names) if isinstance(names, Iterable) and not isinstance(names, str) else [names] * len(corners)
    )
    if not all(isinstance(name, str) for name in names):
        raise BoxgraftError(f"{place}: a class is its name, so names must be strings")
    if len(names) != len(corners):
        raise BoxgraftError(f"{place}: {len(corners)} boxes but {len(names)} names")
    return [Box(str(name), tuple(row)) for name, row in zip(names, corners.tolist(), strict=True)]


def _from_supervision(dataset: Any) -> Iterator[Example]:
    for path in dataset.image_paths:
        found = dataset.annotations[path]
        numbers = [] if found.class_id is None else found.class_id.tolist()
        if len(numbers) != len(found) or not all(0 <= number < len(dataset.classes) for number in numbers):
            raise BoxgraftError(f"{path}: every box needs a class_id among the dataset's classes")
        yield path, found.xyxy, [dataset.classes[number] for number in numbers]
