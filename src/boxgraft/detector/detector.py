"""The detector that users hold. It never changes: `learn` and `forget` return a new one."""

from __future__ import annotations  # or `help` spells out every alias in a signature

from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import cached_property
from os import PathLike
from pathlib import Path
from typing import Any

import torch
from PIL import Image

from boxgraft import tracking
from boxgraft.checkpoint.file import read_model, write_model
from boxgraft.data import Dataset, DataSource, Frame, ImageSource, Inputs
from boxgraft.defaults import METHODS, STARTERS, THRESHOLD
from boxgraft.detector import arguments, editing, features, streaming, suggesting
from boxgraft.detector import methods as teaching
from boxgraft.detector.assessment import assess
from boxgraft.detector.description import describe, notebook_view
from boxgraft.detector.exported import FromExport
from boxgraft.detector.saving import Lineage, ModelOutput
from boxgraft.errors import BoxgraftError
from boxgraft.evaluation import Evaluation, Renaming, thresholds
from boxgraft.export.running import is_exported
from boxgraft.files import Derived, Output
from boxgraft.graft.report import LessonReport
from boxgraft.graft.support import plan
from boxgraft.hosts.base import HostedBase, refuse_host, with_host
from boxgraft.hosts.frozen import open_host
from boxgraft.hosts.identity import names_a_host
from boxgraft.hosts.protocol import Host
from boxgraft.inference.model import Model
from boxgraft.inference.pipeline import Pipeline
from boxgraft.settings import Changes
from boxgraft.structures import Detections


class Detector:
    """Get one from `Detector.load` or from `train`."""

    def __init__(self, model: Model, report: LessonReport | None = None) -> None:
        self._model, self._lineage = model, Lineage()
        self.report = report or LessonReport([], [])
        """How the `learn` that made this detector went. It is empty for any other."""

    @staticmethod
    def load(source: str | PathLike[str] | Host = "starter", *, host: str | Host | None = None) -> Detector:
        """The starter, which knows the 20 PASCAL VOC classes, or a model file, an exported one, or a host.

        A host is someone else's detector: `hf:NAME_OR_FOLDER`, `torchvision:NAME[:CHECKPOINT]`, or any
        `Host` object. With `host`, the classes that `source` was taught stand beside that one's.
        """
        if not isinstance(source, str | PathLike) or names_a_host(source):
            if host is not None:
                raise BoxgraftError("two hosts were given: a host goes with a model file or the starter")
            return Detector.load()._beside(source)
        if is_exported(source):
            return ExportedDetector(source) if host is None else ExportedDetector(source)._beside(host)
        shipped = Path(__file__).parent / f"{source}.safetensors"
        path, lineage = shipped if source in STARTERS else Path(source).expanduser(), Lineage()
        lineage.add(path)  # first, so that a file that is replaced meanwhile is not taken for an ancestor
        detector = Detector(read_model(path))
        detector._lineage = lineage
        return detector if host is None else detector._beside(host)

    def save(self, path: str | PathLike[str], *, overwrite: bool = False) -> None:
        """Write one safetensors file. If that fails, a file already there stays whole.

        It replaces the model that this one was made from, or an equal one. Any other needs `overwrite`.
        """
        ModelOutput(path, Detector.load, overwrite=overwrite, keep=False).write(self)

    @property
    def classes(self) -> list[str]:
        return list(self._model.classes)

    @property
    def base_classes(self) -> list[str]:
        base = self._model.base
        trained = set(base.native.classes) - set(base.native.learned)
        return [
            n for n in base.classes if n not in self._model.hidden and (n in trained or n not in base.learned)
        ]

    @property
    def taught_classes(self) -> list[str]:
        """Those that lessons gave. A base class that was given more examples is in both lists."""
        return list(self._model.learned)

    def detect(
        self, image: ImageSource, threshold: float = THRESHOLD, classes: arguments.Names | None = None
    ) -> Detections:
        """The objects in a path, a PIL image or an array that score `threshold` or more."""
        return next(self.detect_all([image], threshold, classes))

    def detect_all(
        self,
        images: Iterable[ImageSource] | str | PathLike[str],
        threshold: float = THRESHOLD,
        classes: arguments.Names | None = None,
    ) -> Iterator[Detections]:
        """`detect` for each of several images, or each in a folder, holding only a few at a time."""
        if isinstance(images, str | PathLike):
            images = streaming.images_in(images)
        elif isinstance(images, Image.Image):
            raise BoxgraftError("detect_all takes several images, such as a list of paths; detect takes one")
        return streaming.over_images(self._detecting(threshold, classes), images, threaded=self._threaded)

    def track(
        self,
        video: str | PathLike[str] | int,
        threshold: float = THRESHOLD,
        classes: arguments.Names | None = None,
        *,
        every: int = 1,
    ) -> Iterator[tuple[Frame, Detections]]:
        """Each frame of a video file, a camera's number or a stream's address, with its objects.

        An object keeps one id and one name. `every` takes each so-manyth frame.
        """
        threshold, names = thresholds.checked(threshold), self._wanted(classes)
        tracking.check_trackable(inputs := Inputs(video, every=arguments.whole("every", every, 1)))
        results = streaming.over_frames(self._detecting(tracking.lowest_score(threshold), None), inputs)
        return tracking.tracked(results, inputs, threshold, names)

    def detect_dataset(
        self, dataset: Dataset, threshold: float = THRESHOLD, classes: arguments.Names | None = None
    ) -> Iterator[Detections]:
        """`detect_all` for images that will be seen again: their features are cached on disk."""
        return streaming.over_dataset(self._detecting(threshold, classes), dataset, threaded=self._threaded)

    def suggest(
        self, photos: suggesting.Photos, count: int = 10, *, labelled: DataSource | None = None
    ) -> suggesting.Suggestions:
        """The paths of the photos most worth labelling next, best first. `.reasons` says why, by path.

        The photos of `labelled` are left out, and those like them count for less.
        """
        known = None if labelled is None else arguments.read(labelled, None)
        return suggesting.suggest(self, photos, arguments.whole("count", count, 1), known)

    @torch.no_grad()
    def feature_map(self, image: ImageSource, patches: int | None = None) -> torch.Tensor:
        """The backbone's (rows, columns, channels) for an image, in about so many patches."""
        return features.feature_map(self._model, image, patches)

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
        effort: str = "auto",
        method: str = "graft",
        steps: int | None = None,
        wrong: DataSource | None = None,
        preset: str | None = None,
        settings: Changes | None = None,
        base_data: DataSource | None = None,
    ) -> Detector:
        """A detector that also knows the classes in `data`.

        With no `classes`, it adds those that the model lacks, refines those taught earlier, and adds to base
        classes whose examples the model misses. `shots` draws so many boxes of each class. `wrong` holds
        boxes that are not what their names say. `settings` changes the method's numbers, by name.

        The `effort` "quick" leaves the backbone frozen. "auto" goes on to adapt it if held-out examples fare
        poorly, and "thorough" adapts it for much longer. Ctrl+C while adapting keeps the best model so far.
        `steps` fixes how long a new proposer is tuned, and "auto" then adapts nothing.

        The rest is for the papers' methods: `imprint`, `niff` and `finetune`. `base_data` holds labelled
        images of the base classes, which none of them needs.
        """
        shots = None if shots is None else arguments.whole("shots", shots, 1)
        steps = None if steps is None else arguments.whole("steps", steps, 0)
        seed = arguments.whole("seed", seed, 0)
        names = None if classes is None else arguments.names(classes)
        model = self._model
        if method in METHODS[1:]:
            instead = "`learn --method graft` adds classes beside it"
            refuse_host(model, f"{method} changes a detector's own head", instead)
        teach = teaching.teacher(
            method, model.base.describe().get("preset"), preset, settings, steps, seed, effort
        )
        examples = Dataset([]) if data is None else arguments.read(data, split)
        mistakes = Dataset([]) if wrong is None else arguments.read(wrong, split if data is None else None)
        kept = Dataset([]) if base_data is None else arguments.read(base_data, None)
        support = plan(model, examples, mistakes, kept, names, shots, seed, mend_base=method == "graft")
        return self._child(*teach(model, support))

    @torch.inference_mode(False)
    @torch.no_grad()
    def forge(
        self,
        *,
        steps: int | None = None,
        preset: str | None = None,
        settings: Changes | None = None,
        seed: int = 0,
    ) -> Detector:
        """A `defrcn` detector with NIFF's generator, trained from its statistics alone."""
        steps = None if steps is None else arguments.whole("steps", steps, 1)
        return self._child(
            teaching.forge(self._model, preset, settings, steps, arguments.whole("seed", seed, 0))
        )

    @torch.no_grad()
    def plot_forging(
        self, folder: str | PathLike[str], real: DataSource | None = None, *, overwrite: bool = False
    ) -> list[Path]:
        """Plot the generator's training and, given `real` images, their features beside forged ones."""
        from boxgraft.papers.niff.pictures import plot_forging

        images = None if real is None else arguments.read(real, None)
        return plot_forging(self._model, Path(folder).expanduser(), images, overwrite)

    def export(
        self,
        path: str | PathLike[str],
        *,
        portable: bool = False,
        size: tuple[int, int] | None = None,
        threshold: float = THRESHOLD,
        overwrite: bool = False,
    ) -> None:
        """Write one ONNX file, from image to final boxes, that runs with onnxruntime and numpy alone.

        A `portable` file suits other runtimes too: it takes only the image, and `threshold` is fixed in it.
        `size` fixes the image's width and height. The file is checked against `detect` before it is written.
        It replaces an earlier export. Any other file needs `overwrite`.
        """
        refuse_host(
            self._model,
            "export needs every network in the file",
            "`learn --base starter` makes a model that exports",
        )
        from boxgraft.export.onnx_file import Form, export_model

        form = Form(portable, size, thresholds.checked(threshold))
        export_model(self._model, Derived(path, "onnx", overwrite=overwrite), form, self.detect)

    def forget(self, *names: str) -> Detector:
        """A detector without these classes. A taught one leaves no trace, and a base class is hidden."""
        unwanted = set(arguments.among(names, self.classes, "the model"))
        return self._child(self._model.without(unwanted))

    def rename(self, old: str, new: str) -> Detector:
        """A detector in which a class has another name. Two classes that come to share one are merged."""
        [old], [new] = arguments.among(old, self.classes, "the model"), arguments.names(new)
        return self._child(editing.renamed(self._model, old, new))

    @torch.no_grad()
    def merge(self, other: Detector) -> Detector:
        """A detector with the classes of both, which must have one base. A name in both is one class."""
        if not isinstance(other, Detector):
            raise BoxgraftError(f"merge takes a Detector, such as Detector.load(path), not {other!r:.80}")
        child = self._child(editing.merged(self._model, other._model))
        child._lineage = Lineage(self._lineage, other._lineage)
        return child

    def evaluate(
        self,
        data: DataSource,
        split: str | None = None,
        *,
        names: Renaming | None = None,
        threshold: float = THRESHOLD,
    ) -> Evaluation:
        """Precision, recall and F1 at `threshold`, and AP, on `data`.

        It reads the `test` split, or else `val`, unless `split` names another.
        `names` maps classes of the data to the model's, where the two call one thing by different words.
        It may be `"coco-voc"`, for the synonyms of those two sets.
        """
        dataset = arguments.read(data, split, scored=True)
        classes = self.base_classes, self.taught_classes
        return assess(self._pipeline, *classes, dataset, names, threshold=threshold, threaded=self._threaded)

    def describe(self) -> dict[str, Any]:
        """What the model holds, ready for JSON."""
        return describe(self._model, self.base_classes)

    def __repr__(self) -> str:
        return f"<Detector: {len(self.base_classes)} base and {len(self.taught_classes)} taught classes>"

    def _repr_html_(self) -> str:
        return notebook_view(self.describe())

    def _beside(self, host: object) -> Detector:
        if isinstance(host, Detector):
            raise BoxgraftError(
                "a boxgraft detector can't be a host: use `merge` to join two models' classes"
            )
        return self._child(with_host(self._model, *open_host(host)))

    def _child(self, model: Model, report: LessonReport | None = None) -> Detector:
        """A detector that was made from this one, and so may be saved in its place."""
        child = Detector(model, report)
        child._lineage = Lineage(self._lineage)
        return child

    def _write(self, out: Output) -> None:
        write_model(self._model, out)

    def _wanted(self, classes: arguments.Names | None) -> list[str]:
        return self.classes if classes is None else arguments.among(classes, self.classes, "the model")

    def _detecting(self, threshold: float, classes: arguments.Names | None) -> streaming.Detect:
        least, names = thresholds.checked(threshold), self._wanted(classes)
        known = tuple(self.classes)
        return torch.no_grad()(
            lambda image: replace(self._pipeline.detect(image, least, names), classes=known)
        )

    @property
    def _threaded(self) -> bool:
        """Someone else's detector may not bear calls from several threads."""
        return not isinstance(self._model.base, HostedBase)

    @cached_property
    def _pipeline(self) -> Pipeline:
        with torch.inference_mode(False), torch.no_grad():
            return Pipeline(self._model)


class ExportedDetector(FromExport, Detector):
    """What `Detector.load` gives for an .onnx file. It detects, and can be scored."""
