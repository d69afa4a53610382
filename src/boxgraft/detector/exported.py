"""An exported file behind the interface of a `Detector`."""

from dataclasses import replace
from os import PathLike
from typing import TYPE_CHECKING, Any

from boxgraft import notebook
from boxgraft.data import DataSource, LabelledImage, load_image
from boxgraft.defaults import THRESHOLD
from boxgraft.detector import arguments, streaming
from boxgraft.errors import BoxgraftError
from boxgraft.evaluation import Evaluation, Renaming, evaluate, renamed, thresholds
from boxgraft.export.running import Exported
from boxgraft.structures import Detections

if TYPE_CHECKING:
    from boxgraft.runtime.views import Picture


class FromExport:
    """The parts of a `Detector` that an exported file answers for. All others need the model, and refuse."""

    def __init__(self, source: str | PathLike[str]) -> None:
        self._file = Exported.read(source)

    def __getattr__(self, name: str) -> Any:
        if name in ("_model", "_lineage", "report"):
            raise BoxgraftError(
                f"{self._file.name} is an exported file, which only detects: use its model file"
            )
        raise AttributeError(name)

    @property
    def classes(self) -> list[str]:
        return list(self._file.classes)

    @property
    def base_classes(self) -> list[str]:
        return [name for name in self._file.classes if name not in self._file.taught]

    @property
    def taught_classes(self) -> list[str]:
        return list(self._file.taught)

    def evaluate(
        self,
        data: DataSource,
        split: str | None = None,
        *,
        names: Renaming | None = None,
        threshold: float = THRESHOLD,
    ) -> Evaluation:
        """As for a model, without the diagnostics, which look inside it."""
        dataset = arguments.read(data, split, scored=True)
        dataset = dataset if names is None else renamed(dataset, names, self.classes)
        found = streaming.over_dataset(self._detecting(0, None), dataset)
        return evaluate(
            dataset, found, base=self.base_classes, novel=self.taught_classes, threshold=threshold
        )

    def _repr_html_(self) -> str:
        return notebook.paragraph(f"The exported file {self._file.name}. Classes: {', '.join(self.classes)}.")

    def _detecting(self, threshold: float, classes: arguments.Names | None) -> streaming.Detect:
        least = thresholds.checked(threshold)
        names = self.classes if classes is None else arguments.among(classes, self.classes, "the model")

        def detect(image: Picture) -> Detections:
            picture = load_image(image.source) if isinstance(image, LabelledImage) else image
            return replace(self._file.find(picture, least).only(names), classes=self._file.classes)

        return detect

    @property
    def _threaded(self) -> bool:
        """The runtime has every core already."""
        return False
