"""The figures of an evaluation, as objects, as JSON and as a table."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, field, replace
from os import PathLike
from pathlib import Path
from statistics import fmean
from typing import Any

from boxgraft.evaluation.diagnostics import Diagnostics
from boxgraft.evaluation.records import Records
from boxgraft.text import printable, some, table

HEADINGS = {
    "ap50": "AP50",
    "recall": "recall",
    "ap": "COCO AP",
    "coco_ap50": "COCO AP50",
    "ap75": "COCO AP75",
    "ar": "COCO AR",
}


@dataclass(frozen=True)
class Scores:
    """Figures in percent for one class, or their means over a group of classes."""

    boxes: int
    """Labelled boxes that count: those neither `difficult` nor a crowd."""
    ap50: float
    """Average precision at IoU 0.5, by the VOC07 rule."""
    recall: float
    """The share of boxes that the VOC07 rule finds, at any score."""
    ap: float
    """COCO's average precision, over IoU 0.5 to 0.95."""
    coco_ap50: float
    ap75: float
    ar: float
    """COCO's average recall, over IoU 0.5 to 0.95."""

    @staticmethod
    def mean(group: Sequence["Scores"]) -> "Scores":
        """Each class weighs the same, however many boxes it has."""
        figures = {name: fmean(getattr(scores, name) for scores in group) for name in HEADINGS}
        return Scores(sum(scores.boxes for scores in group), **figures)

    def cells(self) -> list[str]:
        return [str(self.boxes), *(f"{getattr(self, key):.1f}" for key in HEADINGS)]


@dataclass(frozen=True)
class Evaluation:
    """How well a model's detections match a labelled set. Print it for a table."""

    images: int
    overall: Scores
    base: Scores | None
    novel: Scores | None
    by_class: dict[str, Scores]
    """Each class of the model that has boxes in the data, in the model's spelling."""
    novel_classes: list[str]
    """Those in `by_class` that were taught."""
    absent: list[str]
    """Classes of the model that have no boxes in the data, and so no scores."""
    unknown: list[str]
    """Classes in the data that the model lacks."""
    diagnostics: Diagnostics | None = None
    """None if only detections were scored, or if no proposal lay on a labelled object."""
    records: Records | None = field(default=None, repr=False, compare=False)
    """Every box and detection, which the report is drawn from."""

    @property
    def groups(self) -> dict[str, Scores]:
        """Of `overall`, `base` and `novel`, those that have classes."""
        groups = {"overall": self.overall, "base": self.base, "novel": self.novel}
        return {name: scores for name, scores in groups.items() if scores}

    def group_of(self, name: str) -> str:
        return "novel" if name in self.novel_classes else "base"

    def notes(self) -> list[str]:
        notes = [f"Images: {self.images}. Figures are in percent; AP50 follows the VOC07 rule."]
        if self.absent:
            notes.append(f"Classes of the model with no boxes here, not averaged: {len(self.absent)}.")
        if self.unknown:
            notes.append(f"Not scored, as the model lacks them: {some(self.unknown, 40)}.")
        return notes

    def to_dict(self) -> dict[str, Any]:
        figures = asdict(replace(self, records=None))
        del figures["records"]
        return figures

    def save_report(self, path: str | PathLike[str], title: str = "Evaluation") -> None:
        """Write one self-contained HTML page. It shows crops of some images, and their file names."""
        from boxgraft.evaluation.page import write_page

        write_page(self, Path(path).expanduser(), title)

    def __str__(self) -> str:
        rows = [
            ["class", "", "boxes", *HEADINGS.values()],
            *([name, self.group_of(name), *scores.cells()] for name, scores in self.by_class.items()),
            [],
            *([name, "", *scores.cells()] for name, scores in self.groups.items()),
        ]
        lines = [table(rows, "<<>>>>>>>"), "", *map(printable, self.notes())]
        if self.diagnostics:
            lines += ["", table(self.diagnostics.rows(), "<>>>")]
        return "\n".join(lines)
