"""Ultralytics' NDJSON: a line for the set, then a line for each image, which holds its YOLO rows."""

import math
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import msgspec

from boxgraft.data import readings, splits
from boxgraft.data.formats import parsing, shapes
from boxgraft.data.formats.base import Reader
from boxgraft.data.formats.legend import Legend, numbered
from boxgraft.data.record import Box, Record
from boxgraft.data.summary import Finding


class _Line(msgspec.Struct):
    type: str = "image"
    class_names: Any = None
    file: str = ""
    url: str | None = None
    width: float | None = None
    height: float | None = None
    split: str | None = None
    annotations: dict[str, list[list[float] | float] | None] | None = None


class Ndjson(Reader):
    name = "ndjson"
    suffixes = (".ndjson", ".jsonl")

    @staticmethod
    def recognises(file: Path, glimpse: bytes) -> bool:
        return bool(re.search(rb'"type"\s*:\s*"(dataset|image)"', glimpse)) and b'file_name"' not in glimpse

    def read(self, file: Path) -> Iterator[Record]:
        legend = None
        for number, line in parsing.json_lines(file, _Line):
            with parsing.on_line(file, number):
                if line.type == "dataset":
                    legend = Legend((file,), numbered(line.class_names, "class_names"))
                    continue
                if legend is None:
                    raise ValueError('expected a line of "type": "dataset" first, with the `class_names`')
                size, split = (line.width or 0, line.height or 0), splits.named_in([line.split or ""])
                record = Record(file, [line.file, line.url or ""], size, fractions=True, split=split)
                # An image may have each object twice, as a box and as an outline.
                kind, rows = next(((kind, rows) for kind, rows in _by_kind(line) if rows), ("", []))
                for row in rows:
                    _add(record, kind, row, legend)
            yield record


def _by_kind(line: _Line) -> list[tuple[str, Any]]:
    return sorted((line.annotations or {}).items(), key=lambda item: item[0] != "boxes")


def _add(record: Record, kind: str, row: list[float] | float, legend: Legend) -> None:
    if not isinstance(row, list):  # The class of the whole image.
        return record.findings.append(Finding.NOT_A_BOX)
    turned = kind == "obb" and len(row) == 6
    outlined = kind in ("segments", "obb") and not turned
    values = row[1:] if outlined else row[1:5]
    if len(values) < 4 or not (outlined or turned or kind in ("pose", "keypoints") or len(row) == 5):
        raise ValueError(f"a row of `{kind}` has {len(row)} values; expected a class and a box or an outline")
    if not (min(values) >= -0.5 and max(values) <= 1.5):
        raise ValueError(f"found {max(values, key=abs):g}, which looks like pixels; expected fractions")
    name = legend.name(row[0])
    if outlined:
        record.add_bounds(name, shapes.outline(values[::2], values[1::2]))
    else:
        turn = math.degrees(row[5]) if turned else 0
        record.boxes.append(Box(name, readings.corners("cxcywh", *values), turn=turn))
