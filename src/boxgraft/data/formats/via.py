"""The VGG Image Annotator: exports and projects of versions 1 to 3 in JSON, and the CSV of 1 and 2."""

import math
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import msgspec

from boxgraft.data import readings
from boxgraft.data.formats import parsing, shapes
from boxgraft.data.formats.base import Reader
from boxgraft.data.record import Box, Record
from boxgraft.data.summary import Finding

_USUAL = re.compile(r"(object[ _]?)?(class|classes|label|labels|category)([ _]?name)?", re.IGNORECASE)


class _Shape(msgspec.Struct):
    name: str = ""
    x: float = math.nan
    y: float = math.nan
    width: float = math.nan
    height: float = math.nan
    cx: float = math.nan
    cy: float = math.nan
    r: float = math.nan
    rx: float = math.nan
    ry: float = math.nan
    theta: float = 0
    all_points_x: list[float] = []
    all_points_y: list[float] = []


class _Region(msgspec.Struct):
    shape_attributes: _Shape
    region_attributes: dict[str, Any] = {}


class _Image(msgspec.Struct):
    filename: str
    regions: list[_Region | None] | dict[str, _Region | None] = []


class Via(Reader):
    """The user names the regions' attributes, so the reading is the one that holds the class."""

    name = "via"
    suffixes = (".json", ".csv")
    known_readings = None

    @staticmethod
    def recognises(file: Path, glimpse: bytes) -> bool:
        keys = rb'(?i)shape[_ ]attributes\b|"_via_img_metadata"|"file_attributes"|"vid_list"\s*:'
        return bool(re.search(keys, glimpse)) and not re.search(rb'"categories"\s*:\s*\[', glimpse)

    def read(self, file: Path) -> Iterator[Record]:
        images = _from_table(file) if file.suffix.lower() == ".csv" else _from_json(file)
        regions: dict[str, list[_Region]] = {}
        for image in images:
            listed = image.regions.values() if isinstance(image.regions, dict) else image.regions
            regions.setdefault(image.filename, []).extend(filter(None, listed))
        attribute = self._attribute([region for own in regions.values() for region in own])
        for image_name, own in regions.items():
            record = Record(file, [image_name])
            for region in own:
                names = _values(region.region_attributes.get(attribute)) if attribute else [self.reading]
                record.findings += [Finding.NAMELESS] * (not names)
                for name in names:
                    _add(record, name, region.shape_attributes)
            yield record

    def _attribute(self, regions: list[_Region]) -> str | None:
        """The attribute that holds the class, or None if there is none and the reading is the one class."""
        used = sorted(
            {key for one in regions for key, value in one.region_attributes.items() if _values(value)}
        )
        if not used:
            if regions and not self.reading:
                raise ValueError("its regions have no attributes; name their class with --format via:NAME")
            return None
        readings.check_known(self.reading, used, self.name)
        likely = [self.reading] if self.reading else list(filter(_USUAL.fullmatch, used)) or used
        if len(likely) > 1:
            raise ValueError(
                f"several attributes may be the class: {readings.way_out(self.name, likely[:6])}"
            )
        return likely[0]


def _values(value: object) -> list[str]:
    """Checkboxes are saved as a mapping of those that are ticked."""
    if isinstance(value, dict):
        return [option for option, ticked in value.items() if ticked]
    return [str(value)] if isinstance(value, str | int) and str(value).strip() else []


def _add(record: Record, name: str, shape: _Shape) -> None:
    kind = shape.name.strip().lower()
    if kind == "rect":
        record.boxes.append(Box(name, readings.corners("xywh", shape.x, shape.y, shape.width, shape.height)))
    elif kind == "polygon":
        record.add_bounds(name, shapes.outline(shape.all_points_x, shape.all_points_y))
    elif kind == "circle":
        record.add_bounds(name, shapes.ellipse(shape.cx, shape.cy, shape.r, shape.r))
    elif kind == "ellipse":
        record.add_bounds(
            name, shapes.ellipse(shape.cx, shape.cy, shape.rx, shape.ry, math.degrees(shape.theta))
        )
    elif kind in ("point", "polyline"):
        record.findings.append(Finding.NOT_A_BOX)
    else:
        raise ValueError(f"can't take a {shape.name!r:.40} as a box")


def _from_json(file: Path) -> list[_Image]:
    content = parsing.json(file, object)
    if isinstance(content, dict):
        if "metadata" in content and "view" in content:
            return _from_version_3(msgspec.convert(content, _Project, strict=False))
        content = content.get("_via_img_metadata", content)
    return msgspec.convert(
        list(content.values()) if isinstance(content, dict) else content, list[_Image], strict=False
    )


def _from_table(file: Path) -> list[_Image]:
    images = []
    for number, row in parsing.headed(file, "region_shape_attributes"):
        with parsing.on_line(file, number):
            shape, attributes = (
                msgspec.json.decode(row.get(key) or "{}")
                for key in ("region_shape_attributes", "region_attributes")
            )
            regions = [{"shape_attributes": shape, "region_attributes": attributes}] if shape else []
            image = {"filename": row.get("filename", row.get("#filename")), "regions": regions}
            images.append(msgspec.convert(image, _Image, strict=False))
    return images


class _Attribute(msgspec.Struct):
    aname: str
    options: dict[str, str] = {}


class _File(msgspec.Struct):
    fname: str


class _View(msgspec.Struct):
    fid_list: list[str | int]


class _Mark(msgspec.Struct):
    vid: str | int
    xy: list[float] = []
    """A number for the kind of shape, then its coordinates."""
    z: list[float] = []
    av: dict[str, str | int] = {}


class _Project(msgspec.Struct):
    file: dict[str, _File]
    view: dict[str, _View]
    metadata: dict[str, _Mark]
    attribute: dict[str, _Attribute] = {}


def _from_version_3(project: _Project) -> list[_Image]:
    regions: dict[str, list[_Region | None]] = {view: [] for view in project.view}
    try:
        for mark in project.metadata.values():
            if mark.z:
                raise ValueError("it labels a video by time, and only images can be read")
            if mark.xy:
                chosen = ((project.attribute[key], str(value)) for key, value in mark.av.items())
                values = {attribute.aname: attribute.options.get(one, one) for attribute, one in chosen}
                regions[str(mark.vid)].append(_Region(_shape(*mark.xy), values))
        return [
            _Image(project.file[str(file)].fname, regions[key])
            for key, view in project.view.items()
            for file in view.fid_list[:1]
        ]
    except KeyError as error:
        raise ValueError(f"no file, view or attribute has the id {error}") from None


def _shape(kind: float, *values: float) -> _Shape:
    if kind in (7, 8):  # A polygon, or a box by its four extreme points.
        return _Shape("polygon", all_points_x=list(values[::2]), all_points_y=list(values[1::2]))
    name, keys = {
        2: ("rect", "x y width height"),
        3: ("circle", "cx cy r"),
        4: ("ellipse", "cx cy rx ry"),
    }.get(int(kind), ("point", ""))
    return msgspec.convert({"name": name, **dict(zip(keys.split(), values, strict=False))}, _Shape)
