"""The detector that users hold. It never changes: `learn` and `forget` return a new one."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import asdict
from functools import cached_property, partial
from numbers import Real
from os import PathLike
from pathlib import Path
from typing import TypeVar

import torch
from PIL import Image

from boxgraft.assembly.inference import Pipeline
from boxgraft.assembly.parts import Model
from boxgraft.boxes import Detections
from boxgraft.data import Dataset, DataSource, ImageSource, LabelledImage, load_image
from boxgraft.defaults import TEST_SPLITS, THRESHOLD
from boxgraft.detector import arguments
from boxgraft.detector.file import FORMAT, read_model, write_model
from boxgraft.errors import BoxgraftError
from boxgraft.evaluation import Evaluation, evaluate
from boxgraft.methods.graft import graft
from boxgraft.methods.report import LessonReport
from boxgraft.methods.syllabus import plan
from boxgraft.progress import track
from boxgraft.runtime.extractor import Extractor
from boxgraft.runtime.views import View

STARTER = Path(__file__).with_name("starter.safetensors")
METHODS = {"graft": graft}

Picture = TypeVar("Picture", Image.Image, LabelledImage)


class Detector:
    """Get one from `Detector.load` or from `train`."""

    def __init__(self, model: Model, report: LessonReport | None = None) -> None:
        self._model = model
        self._extractor = Extractor(model.base.backbone)
        self.report = report or LessonReport([], [])
        """How the `learn` that made this detector went. It is empty for any other."""

    @staticmethod
    def load(source: str | PathLike[str] = "starter") -> "Detector":
        """The starter, which knows the 20 PASCAL VOC classes, or a model file."""
        return Detector(read_model(STARTER if source == "starter" else Path(source).expanduser()))

    def save(self, path: str | PathLike[str]) -> None:
        """Write one safetensors file. If that fails, a file already there stays whole."""
        write_model(self._model, Path(path).expanduser())

    @property
    def classes(self) -> list[str]:
        return list(self._model.classes)

    @property
    def base_classes(self) -> list[str]:
        return [name for name in self._model.base.classes if name not in self._model.hidden]

    @property
    def taught_classes(self) -> list[str]:
        """Those with a graft. A base class that was given more examples is in both lists."""
        return list(self._model.taught)

    def detect(
        self, image: ImageSource, threshold: float = THRESHOLD, classes: arguments.Names | None = None
    ) -> Detections:
        """The objects in a path, a PIL image or an array that score `threshold` or more."""
        return next(self.detect_all([image], threshold, classes))

    def detect_all(
        self,
        images: Iterable[ImageSource],
        threshold: float = THRESHOLD,
        classes: arguments.Names | None = None,
    ) -> Iterator[Detections]:
        """`detect` for each image in turn, holding only one at a time."""
        if isinstance(images, str | PathLike | Image.Image):
            raise BoxgraftError("detect_all takes several images, such as a list of paths; detect takes one")
        names = self._asked(threshold, classes)
        return (self._detect(View.fresh, image, threshold, names) for image in map(load_image, images))

    def detect_dataset(
        self, dataset: Dataset, threshold: float = THRESHOLD, classes: arguments.Names | None = None
    ) -> Iterator[Detections]:
        """`detect_all` for images that will be seen again: their features are cached on disk."""
        names = self._asked(threshold, classes)
        return (self._detect(View.cached, image, threshold, names) for image in track(dataset, "Detecting"))

    @torch.inference_mode(False)
    @torch.no_grad()
    def learn(
        self,
        data: DataSource | None = None,
        classes: arguments.Names | None = None,
        *,
        split: str | None = None,
        shots: int | None = None,
        seed: int = 0,
        method: str = "graft",
        steps: int | None = None,
        wrong: DataSource | None = None,
    ) -> "Detector":
        """A detector that also knows the classes in `data`.

        With no `classes`, it adds those that the model lacks, refines those taught earlier, and leaves base
        classes alone. `shots` draws so many boxes of each class. `steps` fixes how long a new proposer is
        tuned, which otherwise follows from the examples. `wrong` holds boxes that are not what their
        names say.
        """
        if method not in METHODS:
            raise BoxgraftError(f"there is no method {method!r}; the choice is: {', '.join(METHODS)}")
        shots = None if shots is None else arguments.whole("shots", shots, 1)
        steps = None if steps is None else arguments.whole("steps", steps, 0)
        seed = arguments.whole("seed", seed, 0)
        names = None if classes is None else arguments.names(classes)
        examples = Dataset([]) if data is None else arguments.read(data, split)
        mistakes = Dataset([]) if wrong is None else arguments.read(wrong, split if data is None else None)
        syllabus = plan(self._model, examples, mistakes, names, shots, seed)
        return Detector(*METHODS[method](self._model, syllabus, steps, seed))

    def forget(self, *names: str) -> "Detector":
        """A detector without these classes. A taught one leaves no trace, and a base class is hidden."""
        return Detector(self._model.without(set(arguments.among(names, self.classes, "the model"))))

    def evaluate(self, data: DataSource, split: str | None = None) -> Evaluation:
        """AP and recall on `data`: its `test` split, or else its `val`, unless `split` names another."""
        dataset = arguments.read(data, split, prefer=TEST_SPLITS)
        found = self.detect_dataset(dataset, threshold=0)
        return evaluate(dataset, found, base=self.base_classes, novel=self.taught_classes)

    def describe(self) -> dict[str, object]:
        """What the model holds, ready for JSON."""
        model = self._model
        return {
            "format": FORMAT,
            "arch": "dinov2",
            "backbone": model.base.backbone.name,
            "base_classes": self.base_classes,
            "taught_classes": self.taught_classes,
            "hidden_classes": list(model.hidden),
            "corrected_classes": list(dict.fromkeys(one.name for one in model.corrections if one.certain)),
            "branches": [
                {
                    "patches": branch.patches,
                    "taught": [one.name for one in model.grafts if number in one.branches],
                }
                for number, branch in enumerate(model.branches)
            ],
            "lessons": [asdict(lesson) for lesson in model.lessons],
        }

    def __repr__(self) -> str:
        return f"<Detector: {len(self.base_classes)} base and {len(self.taught_classes)} taught classes>"

    def _asked(self, threshold: float, classes: arguments.Names | None) -> list[str]:
        if not (isinstance(threshold, Real) and 0 <= threshold <= 1):
            raise BoxgraftError(f"the threshold must be a number from 0 to 1, not {threshold!r}")
        return self.classes if classes is None else arguments.among(classes, self.classes, "the model")

    @cached_property
    def _pipeline(self) -> Pipeline:
        return Pipeline(self._model)

    @torch.no_grad()
    def _detect(
        self,
        view: Callable[[Extractor, Picture, int], View],
        image: Picture,
        threshold: float,
        names: list[str],
    ) -> Detections:
        view_at = partial(view, self._extractor, image)
        return self._pipeline.detect(view_at, image.width * image.height, float(threshold)).only(names)
