"""Create ML JSON: a list of images, with boxes given by their centres, in pixels."""

import re
from collections.abc import Iterator
from pathlib import Path

import msgspec

from boxgraft.data import readings
from boxgraft.data.formats import parsing
from boxgraft.data.formats.base import Reader
from boxgraft.data.record import Box, Record

_FORMS = {"cxcywh": 0, "xywh": readings.UNUSUAL}
"""Create ML can be told to take x and y as a corner."""


class _Place(msgspec.Struct, gc=False):
    x: float
    y: float
    width: float
    height: float


class _Annotation(msgspec.Struct, gc=False):
    label: str | int
    coordinates: _Place


class _Image(msgspec.Struct):
    """Apple's examples spell each key in two ways."""

    image: str = ""
    imagefilename: str = ""
    annotations: list[_Annotation] | None = None
    annotation: list[_Annotation] | None = None


class CreateMl(Reader):
    name = "createml"
    suffixes = (".json",)
    known_readings = tuple(_FORMS)

    @staticmethod
    def recognises(file: Path, glimpse: bytes) -> bool:
        boxes = re.search(rb'"coordinates"\s*:\s*\{|"annotations?"\s*:\s*\[\s*\]', glimpse)
        named = boxes and re.search(rb'"image(filename)?"\s*:\s*"', glimpse)
        return bool(named) and not re.search(rb'"(data|categories|shapes)"\s*:\s*[\[{]', glimpse)

    def read(self, file: Path) -> Iterator[Record]:
        content = parsing.json(file, object)
        listed = content if isinstance(content, list) else [content]
        for image in msgspec.convert(listed, list[_Image], strict=False):
            boxes = [
                Box(str(one.label), readings.corners("cxcywh", *msgspec.structs.astuple(one.coordinates)))
                for one in image.annotations or image.annotation or []
            ]
            yield Record(file, [image.image or image.imagefilename], boxes=boxes, forms=_FORMS)
