"""A traced model in stages, between which Pillow resizes and the engine runs the backbone.

So it gives the boxes of `detect` itself, and nothing here imports PyTorch.
"""

import msgspec
import numpy as np
from PIL import Image

from boxgraft.data.photos import shrunk
from boxgraft.runtime import offline
from boxgraft.runtime.compiled import Compiled
from boxgraft.structures import Detections


class Call(msgspec.Struct):
    """What a stand-in stands for."""

    engine: str | None
    """The cache entry of a backbone, whose input is tiles. With None, the input is the image's new shape."""
    input: str
    output: str


class Stage(msgspec.Struct):
    calls: list[Call]
    graph: bytes
    """It runs after the calls."""


class Plan(msgspec.Struct):
    classes: list[str]
    taught: list[str]
    stages: list[Stage]


class Staged:
    name, least = "the quick start", 0.0

    def __init__(self, plan: Plan) -> None:
        """A `KeyError` tells that the cache has dropped a backbone."""
        self.classes, self.taught = plan.classes, plan.taught
        names = {call.engine for stage in plan.stages for call in stage.calls if call.engine}
        self._engines = {name: Compiled.stored(name) for name in names}
        self._stages = [(stage.calls, offline.session(stage.graph)) for stage in plan.stages]

    def find(self, image: Image.Image, threshold: float) -> Detections:
        blank = np.zeros((image.height, image.width, 3), np.uint8)  # the graphs read only its shape
        values: dict[str, np.ndarray] = {"image": blank, "least": np.array(threshold, np.float32)}
        for calls, session in self._stages:
            for call in calls:
                values[call.output] = self._answer(call, values[call.input], image)
            results = session.run(None, {one.name: values[one.name] for one in session.get_inputs()})
            values.update(zip((one.name for one in session.get_outputs()), results, strict=True))
        names = [self.classes[one] for one in values["labels"]]
        return Detections(values["xyxy"], values["scores"], names, self.classes)

    def _answer(self, call: Call, given: np.ndarray, image: Image.Image) -> np.ndarray:
        if call.engine is None:
            return np.asarray(shrunk(image, (int(given[2]), int(given[1]))))[None]
        engine = self._engines[call.engine]
        assert engine
        return (
            np.stack([engine(tile, offline.cores()) for tile in given]).astype(np.float16).astype(np.float32)
        )
