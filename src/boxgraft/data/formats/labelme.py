"""LabelMe JSON, as LabelMe and X-AnyLabeling save it: a file for each image, which may hold the image too."""

import math
import re
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import msgspec

from boxgraft.data.formats import parsing, shapes
from boxgraft.data.formats.base import Reader
from boxgraft.data.paths import stem_of
from boxgraft.data.record import Box, Corners, Record
from boxgraft.data.summary import Finding

_OUTLINES = ("polygon", "mask", "oriented_rectangle", "rotation", "quadrilateral")
_MARKS = ("point", "points", "line", "linestrip")


class _Shape(msgspec.Struct):
    label: str | int
    points: list[tuple[float, float]]
    shape_type: str | None = None
    group_id: int | str | None = None
    difficult: bool | None = None
    flags: dict[str, Any] | None = None


class _File(msgspec.Struct, rename="camel"):
    shapes: list[_Shape]
    image_path: str | None = None
    image_data: str | None = None
    image_width: float | None = None
    image_height: float | None = None


class LabelMe(Reader):
    name = "labelme"
    suffixes = (".json",)
    per_image = True

    @staticmethod
    def recognises(file: Path, glimpse: bytes) -> bool:
        return glimpse.startswith(b"{") and bool(re.search(rb'"shapes"\s*:\s*\[', glimpse))

    def read(self, file: Path) -> Iterator[Record]:
        content = parsing.json(file, _File)
        stated = content.image_path or ""
        # After files are renamed, the stated path may lead to another image.
        references = [stated] if stem_of(stated) == stem_of(file.stem) else [file.stem, stated]
        size = (content.image_width or 0, content.image_height or 0)
        record = Record(file, references, size, embedded=content.image_data)

        # Outlines that share a label and a group are the visible pieces of one object.
        pieces: dict[tuple[str, bool, int | str], list[tuple[float, float]]] = defaultdict(list)
        for number, shape in enumerate(content.shapes):
            name, kind = str(shape.label), shape.shape_type or "polygon"
            difficult = bool(shape.difficult) or parsing.flag((shape.flags or {}).get("difficult"))
            if kind in _MARKS or name in ("__ignore__", "_background_"):  # LabelMe's names for no object.
                record.findings.append(Finding.NOT_A_BOX)
            elif kind == "rectangle":  # Dragged in any direction, so the corners have no order.
                record.boxes.append(Box(name, _bounds(shape.points), difficult))
            elif kind == "circle" and len(shape.points) == 2:
                radius = math.dist(*shape.points)
                record.add_bounds(name, shapes.ellipse(*shape.points[0], radius, radius), difficult)
            elif kind in _OUTLINES:
                pieces[name, difficult, number if shape.group_id is None else str(shape.group_id)] += (
                    shape.points
                )
            else:
                raise ValueError(
                    f"shapes[{number}]: can't take a {kind!r} of {len(shape.points)} points as a box"
                )
        for (name, difficult, _), points in pieces.items():
            record.add_bounds(name, _bounds(points), difficult)
        yield record


def _bounds(points: list[tuple[float, float]]) -> Corners:
    return shapes.outline([x for x, _ in points], [y for _, y in points])
