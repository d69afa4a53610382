"""Label Studio's JSON, JSON-MIN and CSV exports: a list of tasks, with regions in percent of the image."""

import re
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import msgspec

from boxgraft.data.formats import parsing, shapes
from boxgraft.data.formats.base import Reader
from boxgraft.data.images import SUFFIXES
from boxgraft.data.record import Box, Record
from boxgraft.data.summary import Finding

_LABELS = ("rectanglelabels", "polygonlabels", "ellipselabels", "labels")
_TABLES = (".csv", ".tsv")


class _Result(msgspec.Struct):
    value: dict[str, Any] = {}
    id: str | int | None = None
    original_width: float | None = None
    original_height: float | None = None
    item_index: int | None = None


class _Annotation(msgspec.Struct):
    result: list[_Result] = []
    was_cancelled: bool | None = None
    ground_truth: bool | None = None
    updated_at: str | float | None = None


class _Task(msgspec.Struct):
    data: dict[str, Any]
    annotations: list[_Annotation] = []
    completions: list[_Annotation] = []
    """Their name before version 1."""


class _Region(msgspec.Struct):
    """A result's value with its image's size, which is how JSON-MIN has it."""

    x: float | None = None
    y: float | None = None
    width: float | None = None
    height: float | None = None
    radiusX: float | None = None
    radiusY: float | None = None
    rotation: float | None = None
    points: list[tuple[float, float]] | None = None
    original_width: float | None = None
    original_height: float | None = None


class LabelStudio(Reader):
    name = "label-studio"
    suffixes = (".json", *_TABLES)

    @staticmethod
    def recognises(file: Path, glimpse: bytes) -> bool:
        if file.suffix.lower() != ".json":
            regions = re.search(rb'"(original_width|(rectangle|polygon|ellipse)labels)"+\s*:', glimpse)
            return bool(regions) or (b"annotation_id" in glimpse and b"lead_time" in glimpse)
        keys = set(
            re.findall(rb'"(from_name|was_cancelled|annotation_id|\w+labels|original_width)"\s*:', glimpse)
        )
        task = re.match(rb"\[\s*\{", glimpse) or re.search(rb'"data"\s*:\s*\{', glimpse)
        return bool(task and keys) and not re.search(rb'"(categories|shapes)"\s*:\s*\[', glimpse)

    def read(self, file: Path) -> Iterator[Record]:
        content = parsing.json(file, object) if file.suffix.lower() not in _TABLES else _from_table(file)
        tasks = msgspec.convert(content if isinstance(content, list) else [content], list[dict[str, Any]])
        versions = defaultdict(list)
        for number, task in enumerate(tasks):
            try:
                data, annotations = _full(task) if isinstance(task.get("data"), dict) else _minimal(task)
                for order, regions in annotations:
                    versions[_image(data)].append((order, regions))
            except ValueError as error:
                raise ValueError(f"task {task.get('id', number + 1)}: {error}") from None

        # Tasks that nobody finished have no version, and so count as unlabelled, not as empty.
        for image, several in versions.items():
            record = Record(file, [image], fractions=True, findings=[Finding.RELABELLED] * (len(several) > 1))
            for region in max(reversed(several), key=lambda version: version[0])[1]:
                _add(record, region)
            yield record


_Version = tuple[tuple[bool, str], list[dict[str, Any]]]
"""One person's regions for an image, after what ranks them: being the ground truth, then being recent."""


def _from_table(file: Path) -> list[dict[str, Any]]:
    """The tasks as JSON-MIN has them. A cell of regions is JSON."""
    rows = list(parsing.headed(file, "annotation_id", "image", "id"))
    regions = {key for _, row in rows for key, cell in row.items() if re.match(r'\[\s*\{\s*"', cell)}
    tasks = []
    for number, row in rows:
        with parsing.on_line(file, number):
            tasks.append(row | {key: msgspec.json.decode(row.get(key) or "[]") for key in regions})
    return tasks


def _full(raw: dict[str, Any]) -> tuple[dict[str, Any], list[_Version]]:
    task = msgspec.convert(raw, _Task, strict=False)
    versions = []
    for annotation in task.annotations or task.completions:
        if annotation.was_cancelled:
            continue
        # A <Rectangle> with separate <Labels> gives two results of one id, which both hold the shape.
        regions: dict[object, dict[str, Any]] = defaultdict(dict)
        for number, result in enumerate(annotation.result):
            if result.item_index:
                raise ValueError("it shows several images at once, which can't be read")
            if result.original_width is not None or any(key in result.value for key in _LABELS):
                place = str([result.value.get(key) for key in ("x", "y", "points")])
                size = {"original_width": result.original_width, "original_height": result.original_height}
                regions[result.id or number, place] |= result.value | size
        versions.append(
            ((bool(annotation.ground_truth), str(annotation.updated_at or "")), list(regions.values()))
        )
    return task.data, versions


def _minimal(task: dict[str, Any]) -> tuple[dict[str, Any], list[_Version]]:
    lists = (value for value in task.values() if isinstance(value, list))
    regions = [
        one for value in lists for one in value if isinstance(one, dict) and ("x" in one or "points" in one)
    ]
    # Here the bare shapes of a <Rectangle> lie in another list than their labelled twins.
    regions = [region for region in regions if any(key.endswith("labels") for key in region)] or regions
    finished = regions or task.get("annotation_id")
    return task, [((False, str(task.get("updated_at", ""))), regions)] if finished else []


def _image(data: dict[str, Any]) -> str:
    """The field has whatever name the project gave it."""
    texts = {key: value for key, value in data.items() if isinstance(value, str)}
    pictures = [text for text in texts.values() if any(suffix in text.lower() for suffix in SUFFIXES)]
    if "image" not in texts and len(pictures) != 1:
        raise ValueError(f"expected one field that names an image, and found {len(pictures)}")
    return texts["image"] if "image" in texts else pictures[0]


def _add(record: Record, raw: dict[str, Any]) -> None:
    region = msgspec.convert(raw, _Region, strict=False)
    across, down = region.original_width or 0, region.original_height or 0
    if across and down:
        record.size = across, down
    elif region.rotation:
        raise ValueError("a rotated region lacks original_width and original_height")
    else:
        across = down = 1

    # Shapes turn in pixels, not in percent. `image_rotation` is only how the editor showed the image.
    x, y, turn = (region.x or 0) * across, (region.y or 0) * down, region.rotation or 0
    plain = False
    if region.points:
        corners = shapes.outline([x * across for x, _ in region.points], [y * down for _, y in region.points])
    elif (
        region.x is not None
        and region.y is not None
        and region.width is not None
        and region.height is not None
    ):
        corners, plain = (x, y, x + region.width * across, y + region.height * down), not turn
        if turn:
            corners = shapes.turned_box(corners, turn, pivot=(x, y))
    elif region.radiusX is not None and region.radiusY is not None:
        corners = shapes.ellipse(x, y, region.radiusX * across, region.radiusY * down, turn)
    elif "rectanglelabels" in raw:
        raise ValueError("a rectangle needs x, y, width and height")
    else:
        record.findings.append(Finding.NOT_A_BOX)
        return

    x0, y0, x1, y1 = (value / side / 100 for value, side in zip(corners, (across, down) * 2, strict=True))
    names = msgspec.convert(next((raw[key] for key in _LABELS if raw.get(key)), []), list[str])
    if not names:
        record.findings.append(Finding.NAMELESS)
    for name in names:
        record.boxes.append(Box(name, (x0, y0, x1, y1)))
        record.findings += [Finding.BOUNDED] * (not plain)
