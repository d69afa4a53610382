"""Pascal VOC XML: a file for each image, with splits listed in ImageSets/Main."""

import math
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from xml.etree.ElementTree import Element

from boxgraft.data.formats import parsing, shapes
from boxgraft.data.formats.base import Reader
from boxgraft.data.formats.image_sets import listed_by_stem
from boxgraft.data.record import Box, Record


class Voc(Reader):
    name = "voc"
    suffixes = (".xml",)
    per_image = True

    @staticmethod
    def recognises(file: Path, glimpse: bytes) -> bool:
        return bool(re.search(rb"<annotation[\s>/]", glimpse))

    def read(self, file: Path) -> Iterator[Record]:
        root = parsing.xml(file)
        if root.tag != "annotation":
            raise ValueError(f"expected <annotation> at the top of a VOC file, not <{root.tag}>")
        references = [file.stem, *((root.findtext(tag) or "").strip() for tag in ("filename", "path"))]
        record = Record(file, references, (_side(root, "width"), _side(root, "height")))
        for thing in root.iter("object"):
            if not parsing.flag(thing.findtext("deleted")):  # The LabelMe web tool keeps deleted objects.
                _add(record, thing)
        yield record

    def listed_splits(self, files: Sequence[Path]) -> dict[str, list[Path]]:
        return listed_by_stem(self.tree, files)


def _side(root: Element, side: str) -> float:
    stated = (root.findtext(f"size/{side}") or "").strip()
    return parsing.number(stated, f"<{side}>") if stated else 0


def _add(record: Record, thing: Element) -> None:
    name = thing.findtext("name") or ""
    difficult = parsing.flag(thing.findtext("difficult"))
    # `find` looks at children only, which keeps a person's <part> boxes out.
    if (box := thing.find("bndbox")) is not None:
        x0, y0, x1, y1 = [parsing.number(box.findtext(tag), tag) for tag in ("xmin", "ymin", "xmax", "ymax")]
        record.boxes.append(Box(name, _continuous(x0, y0, x1, y1), difficult))
    elif (box := thing.find("robndbox")) is not None:  # roLabelImg's, turned in radians.
        x, y, w, h, angle = (
            parsing.number(box.findtext(tag), f"<{tag}>") for tag in ("cx", "cy", "w", "h", "angle")
        )
        corners = shapes.turned_box((x - w / 2, y - h / 2, x + w / 2, y + h / 2), math.degrees(angle))
        record.add_bounds(name, corners, difficult)
    elif (polygon := thing.find("polygon")) is not None:
        xs, ys = (
            [parsing.number(one.text, f"<{one.tag}>") for one in polygon.iter() if re.fullmatch(tag, one.tag)]
            for tag in (r"x\d*", r"y\d*")
        )
        record.add_bounds(name, shapes.outline(xs, ys), difficult)
    else:
        raise ValueError(f"the object {name!r} has neither <bndbox> nor <polygon>")


def _continuous(x0: float, y0: float, x1: float, y1: float) -> tuple[float, float, float, float]:
    """VOC counts pixels from 1 and includes both ends. Swapped corners stay so, for the check."""
    if x0 == x1 or y0 == y1:  # A stray click, not an object one pixel thick.
        return x0, y0, x1, y1
    return x0 - (x0 < x1), y0 - (y0 < y1), x1 - (x1 < x0), y1 - (y1 < y0)
