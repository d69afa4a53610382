"""Detecting with an exported file, in ONNX Runtime. Nothing here imports PyTorch."""

from os import PathLike
from pathlib import Path

import msgspec
import numpy as np
from PIL import Image, ImageOps

from boxgraft.errors import BoxgraftError
from boxgraft.runtime import offline
from boxgraft.structures import Detections


def is_exported(source: object) -> bool:
    return isinstance(source, str | PathLike) and Path(source).suffix.lower() == ".onnx"


class Exported:
    def __init__(self, content: bytes, name: str) -> None:
        """From bytes, so that the graph can't name other files to be read."""
        self.name = name
        try:
            self._session = offline.session(content)
            facts = self._session.get_modelmeta().custom_metadata_map
            self.classes = msgspec.json.decode(facts["classes"], type=list[str])
            self.taught = msgspec.json.decode(facts.get("taught", "[]"), type=list[str])
            inputs = {one.name: one.shape for one in self._session.get_inputs()}
            height, width, _ = inputs["image"]
            self._portable = "threshold" not in inputs
            self.least = float(facts["threshold"]) if self._portable else 0
            """The lowest threshold that the file can serve."""
        except Exception as error:  # the runtime's errors share no other base
            raise BoxgraftError(f"{name} is not a whole ONNX file that boxgraft exported") from error
        self.size = (width, height) if isinstance(width, int) and isinstance(height, int) else None

    @staticmethod
    def read(source: str | PathLike[str]) -> Exported:
        try:
            return Exported(Path(source).expanduser().read_bytes(), str(source))
        except OSError as error:
            raise BoxgraftError(f"can't read {source}: {error.strerror}") from error

    def find(self, image: Image.Image, threshold: float) -> Detections:
        """A file of one fixed size gets the image scaled to fit, with grey to its right or below."""
        if threshold < self.least:
            raise BoxgraftError(
                f"{self.name} keeps only scores of {self.least} or more: export it with a lower threshold"
            )
        size = self.size or image.size
        fitted = image if size == image.size else ImageOps.pad(image, size, color="grey", centering=(0, 0))
        inputs = {"image": np.asarray(fitted)}
        if not self._portable:
            inputs["threshold"] = np.array(threshold, np.float32)
        try:
            xyxy, scores, labels = self._session.run(["xyxy", "scores", "labels"], inputs)
            names = [self.classes[one] for one in labels]
        except Exception as error:
            raise BoxgraftError(f"{self.name} fails to run: {str(error).splitlines()[0]}") from error
        zoom = max(image.width / size[0], image.height / size[1])
        found = Detections(xyxy * zoom, scores, names, self.classes)[scores >= threshold]
        return found if fitted is image else found.inside(*image.size)
