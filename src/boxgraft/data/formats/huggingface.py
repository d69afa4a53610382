"""A Hugging Face image folder: metadata.jsonl has a line for each image, with lists of boxes and classes."""

import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import msgspec

from boxgraft.data import readings
from boxgraft.data.formats import codes, parsing
from boxgraft.data.formats.base import Reader
from boxgraft.data.record import Box, Record, take_small_as_fractions

_BOXES = "bbox bboxes boxes box"
_CLASSES = (
    "category_name category_names label_name names name category categories label labels class classes"
    " category_id class_id"
)
# The documentation's examples are COCO's, but nothing enforces that.
_FORMS = {"xywh": 0, "xyxy": readings.UNUSUAL, "cxcywh": readings.UNUSUAL}
_FORMS_OF_FRACTIONS = dict.fromkeys(_FORMS, 0.0)


class HuggingFace(Reader):
    name = "huggingface"
    suffixes = (".jsonl", ".ndjson")
    known_readings = tuple(_FORMS)

    @staticmethod
    def recognises(file: Path, glimpse: bytes) -> bool:
        return b'file_name"' in glimpse and bool(re.search(rb'"(objects|b?box(es)?)"\s*:', glimpse))

    def read(self, file: Path) -> Iterator[Record]:
        records = []
        for number, line in parsing.json_lines(file, dict[str, Any]):
            with parsing.on_line(file, number):
                records.append(_record(file, line))
        if take_small_as_fractions(records):
            for record in records:
                record.forms = _FORMS_OF_FRACTIONS
        yield from records

    def finish(self, read: Sequence[Record], unread: Sequence[Path]) -> None:
        codes.give_names(read, self.tree)


def _record(file: Path, line: dict[str, Any]) -> Record:
    images = [value for key, value in line.items() if key == "file_name" or key.endswith("_file_name")]
    if not isinstance(image := line.get("file_name", images[0] if images else None), str):
        raise ValueError("`file_name` must name the image")
    objects = line.get("objects", line.get("annotations", line))
    if isinstance(objects, list):  # An entry for each object, in place of a list for each field.
        things = msgspec.convert(objects, list[dict[str, Any]])
        boxes, names = ([_first(thing, keys) for thing in things] for keys in (_BOXES, _CLASSES))
    else:
        fields = msgspec.convert(objects or {}, dict[str, Any])
        if objects and objects is not line and not any(key in fields for key in _BOXES.split()):
            raise ValueError("`objects` has no `bbox`")
        boxes = _first(fields, _BOXES) or []
        names = (_first(fields, _CLASSES) or []) if boxes else []
    boxes = msgspec.convert(boxes, list[tuple[float, float, float, float]], strict=False)
    names = msgspec.convert(names, list[str | int])
    if len(boxes) != len(names):
        raise ValueError(f"{len(boxes)} boxes but {len(names)} classes; expected `bbox` and `category`")
    size = msgspec.convert(
        [line.get("width") or 0, line.get("height") or 0], tuple[float, float], strict=False
    )
    found = [Box(str(name), readings.corners("xywh", *box)) for name, box in zip(names, boxes, strict=True)]
    return Record(file, [image], size, boxes=found, forms=_FORMS)


def _first(fields: dict[str, Any], keys: str) -> Any:
    return next((fields[key] for key in keys.split() if key in fields), None)
