"""COCO JSON: images, categories and annotations, joined by ids that mean nothing else."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import msgspec

from boxgraft.data.formats import parsing, shapes
from boxgraft.data.formats.base import Reader
from boxgraft.data.paths import fold, lookup
from boxgraft.data.record import Box, Record
from boxgraft.data.summary import Finding

Id = int | float | str


class _Image(msgspec.Struct):
    id: Id
    file_name: str = ""
    coco_url: str | None = None
    width: float | None = None
    height: float | None = None


class _Category(msgspec.Struct):
    id: Id
    name: str | int


class _Annotation(msgspec.Struct, gc=False):
    image_id: Id
    category_id: Id
    bbox: list[float] | None = None
    segmentation: msgspec.Raw = msgspec.Raw(b"null")
    """Left unparsed unless the box is missing."""
    area: float | None = None
    iscrowd: bool | float | None = None
    ignore: bool | float | None = None
    difficult: bool | float | None = None
    attributes: Any = None


class _File(msgspec.Struct):
    images: list[_Image]
    categories: list[_Category]
    annotations: list[_Annotation]


class Coco(Reader):
    name = "coco"
    suffixes = (".json",)

    @staticmethod
    def recognises(file: Path, glimpse: bytes) -> bool:
        if Coco.accompanies(file):
            return False
        keys = set(re.findall(rb'"(images|annotations|categories|file_name|image_id)"\s*:', glimpse))
        return glimpse.startswith(b"{") and len(keys) > 1

    @staticmethod
    def accompanies(file: Path) -> bool:
        """COCO's own download keeps other tasks' labels for the same images beside the boxes."""
        task, _, rest = fold(file.name).rpartition("_")
        others = ("captions", "person_keypoints", "stuff")
        return task in others and lookup(file.parent, [f"instances_{rest}"]) is not None

    def read(self, file: Path) -> Iterator[Record]:
        content = parsing.json(file, _File)
        names: dict[str, str] = {}
        for category in content.categories:
            if names.setdefault(_key(category.id), str(category.name)) != str(category.name):
                raise ValueError(f"two categories have the id {category.id!r}")
        records: dict[str, Record] = {}
        for image in content.images:
            record = Record(
                file, [image.file_name or image.coco_url or ""], (image.width or 0, image.height or 0)
            )
            if records.setdefault(_key(image.id), record) != record:
                raise ValueError(f"two images have the id {image.id!r}")
        for number, annotation in enumerate(content.annotations):
            if (owner := records.get(_key(annotation.image_id))) is None:
                raise ValueError(f"annotations[{number}]: no image has the id {annotation.image_id!r}")
            if (name := names.get(_key(annotation.category_id))) is None:
                raise ValueError(f"annotations[{number}]: no category has the id {annotation.category_id!r}")
            if annotation.bbox and len(annotation.bbox) != 4:
                raise ValueError(f"annotations[{number}]: bbox must be [x, y, width, height]")
            _add(owner, name, annotation)
        if content.annotations and all(map(_holds_corners, content.annotations)):
            raise ValueError(
                "by their areas, the boxes are [x0, y0, x1, y1]; COCO's are [x, y, width, height]"
            )
        yield from records.values()


def _holds_corners(annotation: _Annotation) -> bool:
    """Whether the area fits the commonest mistake of home-made converters, and does not fit the format."""
    if not annotation.bbox or not annotation.area:
        return False
    x, y, third, fourth = annotation.bbox
    return third > x and abs((third - x) * (fourth - y) - annotation.area) < 1 < abs(
        third * fourth - annotation.area
    )


def _key(id: Id) -> str:
    """Converters write one id as 7, 7.0 and "7"."""
    return str(id) if not isinstance(id, float) else str(id).removesuffix(".0")


def _add(record: Record, name: str, annotation: _Annotation) -> None:
    attributes = annotation.attributes if isinstance(annotation.attributes, dict) else {}
    difficult = bool(
        annotation.difficult
        or annotation.ignore
        or (attributes and parsing.flag(attributes.get("difficult")))
    )
    flags = difficult, bool(annotation.iscrowd)
    x, y, width, height = annotation.bbox or (0, 0, 0, 0)
    if not (width or height) and (points := _polygon_points(annotation.segmentation)):
        record.add_bounds(name, shapes.outline(points[::2], points[1::2]), *flags)
    elif degrees := attributes and parsing.number(
        str(attributes.get("rotation") or 0), "rotation"
    ):  # From CVAT.
        record.add_bounds(name, shapes.turned_box((x, y, x + width, y + height), degrees), *flags)
    elif annotation.bbox:
        record.boxes.append(Box(name, (x, y, x + width, y + height), *flags))
    else:
        record.findings.append(Finding.NOT_A_BOX)


def _polygon_points(segmentation: msgspec.Raw) -> list[float]:
    shape = msgspec.json.decode(segmentation, type=list[list[float] | float] | dict | None, strict=False)
    if isinstance(shape, dict):
        raise ValueError("an annotation has a run-length mask but no bbox; export the labels with boxes")
    return [value for part in shape or [] for value in (part if isinstance(part, list) else [part])]
