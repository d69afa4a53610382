"""Detecting in a few pictures without PyTorch, whose import takes longer than they do.

After a model's first run its heads are traced, and kept in the cache. If that fails, as it would with a
PyTorch that has dropped its tracing exporter, later runs are merely as slow as the first.
"""

from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

import msgspec
from PIL import Image

from boxgraft.defaults import STARTERS
from boxgraft.detector import arguments
from boxgraft.evaluation import thresholds
from boxgraft.export.running import Exported, is_exported
from boxgraft.export.stages import Plan, Staged
from boxgraft.files.seals import checksum
from boxgraft.runtime import cache
from boxgraft.runtime.compiled import machine
from boxgraft.structures import Detections

if TYPE_CHECKING:
    from boxgraft.detector.detector import Detector

FEW = 8
"""With more pictures than this, running several at once makes up for the import."""


class Light:
    """As much of a `Detector` as the `detect` command needs."""

    def __init__(self, graph: Exported | Staged) -> None:
        self.graph, self.classes, self.taught_classes = graph, graph.classes, graph.taught

    def detect(
        self, image: Image.Image, threshold: float, classes: arguments.Names | None = None
    ) -> Detections:
        names = self.classes if classes is None else arguments.among(classes, self.classes, "the model")
        return self.graph.find(image, thresholds.checked(threshold)).only(names)


class QuickStart:
    """Made before the model is read, so that a file replaced meanwhile never gets the old one's plan."""

    def __init__(self, source: str, pictures: int | None, choice: object = None) -> None:
        """`choice` stands for the classes asked for, since a plan runs only the parts that bear on them."""
        few = pictures is not None and pictures <= FEW
        self.source, self.choice = source, choice
        self.entry = _entry(source, choice) if few and not is_exported(source) else None

    def open(self) -> Light | None:
        if is_exported(self.source):
            return Light(Exported.read(self.source))
        if self.entry and (stored := cache.read(self.entry)):
            with suppress(KeyError):
                return Light(Staged(msgspec.msgpack.decode(stored, type=Plan)))
            cache.remove(self.entry)
        return None

    def prepare(self, detector: Detector, picture: Image.Image, classes: list[str] | None) -> None:
        """Keep a plan if it agrees with the detector on this picture, or else a note not to try again."""
        if (
            not self.entry
            or cache.read(self.entry) is not None
            or self.entry != _entry(self.source, self.choice)
        ):
            return
        content = b""
        with suppress(Exception):
            from boxgraft.export import checking, onnx_file

            if plan := onnx_file.plan_of(detector._model, classes or detector.classes):
                checking.check(Staged(plan), partial(detector.detect, classes=classes), [picture])
                content = msgspec.msgpack.encode(plan)
        cache.write(self.entry, content)


def _entry(source: str, choice: object) -> str | None:
    """A plan depends on the model file, on this machine's engine, and on the code that was traced."""
    file = (
        Path(__file__).with_name(f"{source}.safetensors") if source in STARTERS else Path(source).expanduser()
    )
    code = sorted((str(one), one.stat().st_mtime_ns) for one in Path(__file__).parents[1].rglob("*.py"))
    with suppress(OSError):  # whoever reads the model reports that
        if file.is_file():
            return cache.key("plan", checksum(file), choice, machine(), code)
    return None
