"""COCO JSON: images, categories and annotations, joined by ids that mean nothing else."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import msgspec
import numpy as np

from boxgraft.data import readings
from boxgraft.data.formats import columns, parsing, rle, shapes
from boxgraft.data.formats.base import Reader
from boxgraft.data.paths import fold, lookup
from boxgraft.data.record import Box, Corners, Record
from boxgraft.data.summary import Finding

Id = int | float | str

_FORMS = {"xywh": 0, "xyxy": readings.UNLAWFUL, "cxcywh": readings.UNLAWFUL}
_MODES = {0: "xyxy", 1: "xywh", 4: "cxcywh,degrees"}
_KEYS = {
    "xywh": ("x y width height", "x y w h", "left top width height"),
    "xyxy": ("xmin ymin xmax ymax", "x_min y_min x_max y_max", "x1 y1 x2 y2", "left top right bottom"),
}


class _Image(msgspec.Struct):
    id: Id
    file_name: str = ""
    filename: str = ""
    path: str | None = None
    coco_url: str | None = None
    width: float | None = None
    height: float | None = None


class _Category(msgspec.Struct):
    id: Id
    name: str | int


class _Annotation(msgspec.Struct, gc=False):
    image_id: Id
    category_id: Id
    bbox: list[float | list[float]] | dict[str, float] | None = None
    bbox_mode: int | None = None
    """Detectron2's."""
    segmentation: msgspec.Raw = msgspec.Raw(b"null")
    """Left unparsed unless the box is missing."""
    area: float | None = None
    iscrowd: bool | float | None = None
    ignore: bool | float | None = None
    difficult: bool | float | None = None
    attributes: Any = None


class _Mask(msgspec.Struct):
    counts: list[int] | str
    size: tuple[int, int] = (0, 0)


class _File(msgspec.Struct):
    images: list[_Image]
    categories: list[_Category]
    annotations: list[_Annotation]


class Coco(Reader):
    name = "coco"
    suffixes = (".json",)
    known_readings = (*readings.FORMS, *columns.COCO)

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
                file,
                [image.file_name or image.filename or image.path or image.coco_url or ""],
                (image.width or 0, image.height or 0),
            )
            if records.setdefault(_key(image.id), record) != record:
                raise ValueError(f"two images have the id {image.id!r}")
        owned = []
        for number, annotation in enumerate(content.annotations):
            if (owner := records.get(_key(annotation.image_id))) is None:
                raise ValueError(f"annotations[{number}]: no image has the id {annotation.image_id!r}")
            if (name := names.get(_key(annotation.category_id))) is None:
                raise ValueError(f"annotations[{number}]: no category has the id {annotation.category_id!r}")
            if (values := _numbers(annotation.bbox)) is None:
                raise ValueError(f"annotations[{number}]: bbox must be [x, y, width, height]")
            owned.append((owner, name, annotation, values))

        cornered = bool(owned) and all(_holds_corners(values, one.area) for _, _, one, values in owned)
        form = self.reading if self.reading in readings.FORMS else "xyxy" if cornered else "xywh"
        layout = self._layout(
            [(owner, values) for owner, _, one, values in owned if _needs_layout(one, values)], file
        )
        for owner, name, annotation, values in owned:
            _add(owner, name, annotation, values, layout if len(values) == 5 else form)
        # Only boxes that are all as the file gave them can be read again in another form.
        plain = not any(one.bbox_mode is not None or len(values) != 4 for _, _, one, values in owned)
        for record in records.values():
            if plain and form == "xywh" and not (record.findings or self.reading):
                record.forms = _FORMS
            record.findings += [Finding.REREAD] * (form != "xywh" and bool(record.boxes))
            yield record

    def _layout(self, turned: list[tuple[Record, list[float]]], file: Path) -> str:
        """What a `bbox` of five numbers means in this file."""
        if self.reading in columns.COCO or not turned:
            return self.reading
        values = np.array([values for _, values in turned])
        sizes = np.array([owner.size if all(owner.size) else (1e9, 1e9) for owner, _ in turned])
        rows = columns.Rows(values, np.zeros(len(values)), sizes)
        if layout := columns.choose([rows], columns.COCO, self.name, file):
            return layout
        raise ValueError("the fifth number of bbox is neither an angle nor a score")


def _numbers(bbox: Any) -> list[float] | None:
    """None for what is no box. Some converters put it in a second list, or give its points or its keys."""
    if isinstance(bbox, dict):
        for form, spellings in _KEYS.items():
            for keys in map(str.split, spellings):
                if bbox.keys() == set(keys):
                    return list(
                        readings.numbers("xywh", *readings.corners(form, *(bbox[key] for key in keys)))
                    )
        return None
    if bbox and isinstance(bbox[0], list) and all(isinstance(part, list) for part in bbox):
        if len(bbox) == 2 == len(bbox[0]) == len(bbox[1]):
            return list(readings.numbers("xywh", *bbox[0], *bbox[1]))
        bbox = [value for part in bbox for value in part] if len(bbox) in (1, 4) else [[]]
    return (bbox or []) if not bbox or (len(bbox) in (4, 5, 8) and list not in map(type, bbox)) else None


def _needs_layout(annotation: _Annotation, values: list[float]) -> bool:
    return len(values) == 5 and annotation.bbox_mode is None and not _outline(annotation.segmentation)


def _holds_corners(values: list[float], area: float | None) -> bool:
    """Whether the area fits the commonest mistake of home-made converters, and does not fit the format."""
    if len(values) != 4 or not area:
        return False
    x, y, third, fourth = values
    return third > x and abs((third - x) * (fourth - y) - area) < 1 < abs(third * fourth - area)


def _key(id: Id) -> str:
    """Converters write one id as 7, 7.0 and "7"."""
    return str(id) if not isinstance(id, float) else str(id).removesuffix(".0")


def _add(record: Record, name: str, annotation: _Annotation, values: list[float], layout: str) -> None:
    attributes = annotation.attributes if isinstance(annotation.attributes, dict) else {}
    difficult = bool(
        annotation.difficult
        or annotation.ignore
        or (attributes and parsing.flag(attributes.get("difficult")))
    )
    flags = difficult, bool(annotation.iscrowd) and not _is_painted(annotation, attributes)
    if annotation.bbox_mode is not None:
        layout = _MODES.get(annotation.bbox_mode, "")
    # An outline says more surely than five numbers where a turned box lies.
    if (len(values) == 5 or not any(values[2:])) and (outline := _outline(annotation.segmentation)):
        record.add_bounds(name, outline, *flags)
    elif not values:
        record.findings.append(Finding.NOT_A_BOX)
    elif len(values) == 8:
        record.add_bounds(name, shapes.outline(values[::2], values[1::2]), *flags)
    elif len(values) == 5 and layout in columns.COCO:
        x0, y0, x1, y1, turn = columns.boxes(layout, np.array([values]))[0].tolist()
        record.boxes.append(Box(name, (x0, y0, x1, y1), *flags, turn))
    elif len(values) == 5 or layout not in readings.FORMS:
        raise ValueError(f"a bbox of {len(values)} numbers can't have the bbox_mode {annotation.bbox_mode}")
    elif degrees := attributes and parsing.number(
        str(attributes.get("rotation") or 0), "rotation"
    ):  # CVAT's.
        record.add_bounds(name, shapes.turned_box(readings.corners(layout, *values), degrees), *flags)
    else:
        record.boxes.append(Box(name, readings.corners(layout, *values), *flags))


def _is_painted(annotation: _Annotation, attributes: dict[str, Any]) -> bool:
    """CVAT, which gives every shape the attribute `occluded`, calls each mask of its brush a crowd."""
    mask = "occluded" in attributes and bytes(annotation.segmentation).startswith(b"{")
    return mask and not parsing.flag(attributes.get("is_crowd"))


def _outline(segmentation: msgspec.Raw) -> Corners | None:
    shape = msgspec.json.decode(segmentation, type=list[list[float] | float] | _Mask | None, strict=False)
    if isinstance(shape, _Mask):
        return rle.bounds(shape.counts, shape.size[0])
    points = [value for part in shape or [] for value in (part if isinstance(part, list) else [part])]
    return shapes.outline(points[::2], points[1::2]) if points else None
