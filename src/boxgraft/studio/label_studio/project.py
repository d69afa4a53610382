"""A project's labelling interface, and boxes to and from its regions."""

import json
import shutil
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from boxgraft.data import LabelledImage, load_dataset, name_key
from boxgraft.data.formats import parsing
from boxgraft.errors import BoxgraftError
from boxgraft.structures import Detections

Region = dict[str, Any]


@dataclass(frozen=True)
class Project:
    from_name: str
    to_name: str
    field: str
    """Of a task's data, which holds the image."""
    labels: dict[str, str]
    """What a region calls each class, by the class's `name_key`."""

    @staticmethod
    def of(config: str) -> Project:
        with TemporaryDirectory() as folder, parsing.blaming("the labelling interface"):
            (file := Path(folder, "config.xml")).write_text(config, encoding="utf-8")
            root = parsing.xml(file)
        images = {image.get("name"): image.get("value", "") for image in root.iter("Image")}
        for control in root.iter("RectangleLabels"):
            if (value := images.get(to_name := control.get("toName", ""), "")).startswith("$"):
                # Regions carry a label's alias, if it has one.
                names = [(one.get("value", ""), one.get("alias")) for one in control.iter("Label")]
                labels = {
                    name_key(name): alias or value
                    for value, alias in names
                    for name in (value, alias or value)
                }
                return Project(control.get("name", ""), to_name, value[1:], labels)
        raise BoxgraftError("the labelling interface needs <RectangleLabels> on an <Image>")

    def image_of(self, data: dict[str, Any]) -> str:
        if not isinstance(reference := data.get(self.field), str):
            raise BoxgraftError(f"the task has no image under {self.field!r}")
        return reference

    def regions(self, found: Detections, width: int, height: int) -> list[Region]:
        """Without the classes that the project has no label for."""
        found = found.inside(width, height)
        percent = (found.xyxy.astype(float) * 100 / [width, height, width, height]).tolist()
        return [
            {
                "id": f"boxgraft-{number}",
                "from_name": self.from_name,
                "to_name": self.to_name,
                "type": "rectanglelabels",
                "original_width": width,
                "original_height": height,
                "image_rotation": 0,
                "score": score,
                "value": {
                    "x": x0,
                    "y": y0,
                    "width": x1 - x0,
                    "height": y1 - y0,
                    "rotation": 0,
                    "rectanglelabels": [label],
                },
            }
            for number, (name, score, (x0, y0, x1, y1)) in enumerate(
                zip(found.names, found.scores.tolist(), percent, strict=True)
            )
            if (label := self.labels.get(name_key(name)))
        ]

    def own(self, regions: list[Region]) -> list[Region]:
        return [region for region in regions if region.get("from_name") == self.from_name]


def read_regions(regions: list[Region], photo: Path) -> LabelledImage:
    """By way of a one-task export, so that they mean just what they do to `load_dataset`."""
    with TemporaryDirectory() as folder:
        shutil.copyfile(photo, Path(folder, "photo.jpg"))
        task = {"data": {"image": "photo.jpg"}, "annotations": [{"result": regions, "was_cancelled": False}]}
        (export := Path(folder, "task.json")).write_text(json.dumps([task]))
        try:
            return load_dataset(export, format="label-studio")[0]
        except BoxgraftError as error:
            raise BoxgraftError(str(error).replace(f"{export}: ", "")) from error
