"""CVAT XML 1.1, for images or for video: one file for a task or a project."""

import os
import re
from collections.abc import Iterator
from pathlib import Path
from xml.etree.ElementTree import Element

from boxgraft.data import splits
from boxgraft.data.formats import cvat_frames, parsing, shapes
from boxgraft.data.formats.base import Reader
from boxgraft.data.record import Box, Record
from boxgraft.data.summary import Finding


class Cvat(Reader):
    name = "cvat"
    suffixes = (".xml",)
    known_readings = cvat_frames.ORDERS

    @staticmethod
    def recognises(file: Path, glimpse: bytes) -> bool:
        return bool(re.search(rb"<annotations[\s>]", glimpse)) and not re.search(
            rb"<annotation[\s>]", glimpse
        )

    def read(self, file: Path) -> Iterator[Record]:
        root = parsing.xml(file)
        if root.tag != "annotations":
            raise ValueError(f"expected <annotations> at the top of a CVAT file, not <{root.tag}>")
        for image in root.iterfind("image"):
            record = _record(file, image.get("name", ""), image.get("subset", ""))
            record.size = _number(image, "width", "0"), _number(image, "height", "0")
            for shape in image:
                _add(record, shape.get("label", ""), shape)
            yield record

        for subset in dict.fromkeys(track.get("subset", "") for track in root.iterfind("track")):
            yield from self._tracked(file, root, subset)

    def _tracked(self, file: Path, root: Element, subset: str) -> Iterator[Record]:
        # A track lists its box in every frame, interpolated ones too, and ends with one that is `outside`.
        frames: dict[int, Record] = {}
        for track in root.iterfind("track"):
            for shape in track if track.get("subset", "") == subset else ():
                number = int(_number(shape, "frame"))
                if not parsing.flag(shape.get("outside")):
                    record = frames.setdefault(number, _record(file, f"frame_{number:06}", subset))
                    _add(record, track.get("label", ""), shape)

        tasks = [
            task
            for task in (*root.iterfind("meta//task"), *root.iterfind("meta/job"))
            if not subset or (task.findtext("subset") or "default") == subset
        ]
        candidates = cvat_frames.images_of(self.tree, file, subset)
        images, unsure = cvat_frames.match(candidates, tasks, frames.keys(), self.reading)
        sizes = {
            (size.findtext("width"), size.findtext("height")) for size in root.iterfind("meta//original_size")
        }
        for place, (number, record) in enumerate(frames.items()):
            if images:
                found = images.get(number)
                record.references = [os.path.relpath(found, file.parent) if found else f"frame {number}"]
            if len(sizes) == 1:
                [(width, height)] = sizes
                record.size = parsing.number(width, "the video's width"), parsing.number(height, "its height")
            record.findings += [Finding.SORTED] * (unsure and not place)
            yield record


def _record(file: Path, name: str, subset: str) -> Record:
    """A project's export keeps each subset's images in a folder of its name."""
    return Record(file, [f"{subset}/{name}" if subset else name], split=splits.named_in([subset]))


def _number(element: Element, key: str, default: str | None = None) -> float:
    return parsing.number(element.get(key, default), f"`{key}` of a <{element.tag}>")


def _add(record: Record, name: str, shape: Element) -> None:
    attributes = {one.get("name"): one.text for one in shape.iterfind("attribute")}
    flags = (
        parsing.flag(attributes.get("difficult")),
        parsing.flag(attributes.get("is_crowd") or attributes.get("iscrowd")),
    )
    degrees = _number(shape, "rotation", "0")
    if shape.tag == "box":
        x0, y0, x1, y1 = (_number(shape, key) for key in ("xtl", "ytl", "xbr", "ybr"))
        if degrees:
            record.add_bounds(name, shapes.turned_box((x0, y0, x1, y1), degrees), *flags)
        else:
            record.boxes.append(Box(name, (x0, y0, x1, y1), *flags))
    elif shape.tag == "polygon":
        values = [
            parsing.number(one, "a polygon's point") for one in re.split("[,;]", shape.get("points", ""))
        ]
        record.add_bounds(name, shapes.outline(values[::2], values[1::2]), *flags)
    elif shape.tag == "ellipse":
        x, y, x_radius, y_radius = (_number(shape, key) for key in ("cx", "cy", "rx", "ry"))
        record.add_bounds(name, shapes.ellipse(x, y, x_radius, y_radius, degrees), *flags)
    elif shape.tag == "mask":
        x, y, width, height = (_number(shape, key) for key in ("left", "top", "width", "height"))
        record.add_bounds(name, (x, y, x + width, y + height), *flags)
    else:
        record.findings.append(Finding.NOT_A_BOX)
