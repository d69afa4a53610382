"""The figures of an evaluation: for each class, and for groups of classes."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from statistics import fmean

from boxgraft.data import name_key
from boxgraft.errors import BoxgraftError
from boxgraft.evaluation.diagnostics import Diagnostics
from boxgraft.evaluation.records import Records
from boxgraft.evaluation.thresholds import OperatingPoint
from boxgraft.text import some

LEADING = ("boxes", "precision", "recall", "F1", "best F1", "at", "AP50", "COCO AP")
FURTHER = ("COCO AP50", "COCO AP75", "COCO AR", "max recall")
_AVERAGED = ("ap50", "recall", "ap", "coco_ap50", "ap75", "ar")


@dataclass(frozen=True)
class Scores:
    """Figures in percent, for one class or for a group of classes.

    A group's operating points count all of its boxes together. Its other figures are means over classes.
    """

    at_threshold: OperatingPoint
    """Precision, recall and F1 of what `detect` shows."""
    best: OperatingPoint
    """The same at the threshold that gives the highest F1."""
    boxes: int
    """Labelled boxes that count: those neither `difficult` nor a crowd."""
    ap50: float
    """Average precision at IoU 0.5, by the VOC07 rule."""
    recall: float
    """The share of boxes that the VOC07 rule finds at any score, which tables call the max recall."""
    ap: float
    """COCO's average precision, over IoU 0.5 to 0.95."""
    coco_ap50: float
    ap75: float
    ar: float
    """COCO's average recall, over IoU 0.5 to 0.95."""

    @property
    def f1(self) -> float:
        return self.at_threshold.f1

    @property
    def best_f1(self) -> float:
        return self.best.f1

    @staticmethod
    def together(group: Mapping[str, Scores], records: Records, threshold: float) -> Scores:
        found, boxes = records.found_as(group), sum(scores.boxes for scores in group.values())
        means = {name: fmean(getattr(scores, name) for scores in group.values()) for name in _AVERAGED}
        return Scores(
            OperatingPoint.at(threshold, found, boxes), OperatingPoint.best(found, boxes), boxes, **means
        )

    def cells(self, headings: Iterable[str] = LEADING) -> list[str]:
        shares = {
            "precision": self.at_threshold.precision,
            "recall": self.at_threshold.recall,
            "F1": self.f1,
            "best F1": self.best_f1,
            "AP50": self.ap50,
            "COCO AP": self.ap,
            "COCO AP50": self.coco_ap50,
            "COCO AP75": self.ap75,
            "COCO AR": self.ar,
            "max recall": self.recall,
        }
        cells = {heading: f"{share:.1f}" for heading, share in shares.items()}
        cells |= {"boxes": str(self.boxes), "at": f"{self.best.threshold:g}" if self.best.right else "-"}
        return [cells[heading] for heading in headings]


@dataclass(frozen=True)
class Figures:
    """All that an evaluation measured."""

    threshold: float
    overall: Scores
    base: Scores | None
    novel: Scores | None
    by_class: dict[str, Scores]
    """Each class of the model that has boxes in the data, in the model's spelling."""
    images: int
    novel_classes: list[str]
    """Those in `by_class` that were taught."""
    absent: list[str]
    """Classes of the model that have no boxes in the data, and so no scores."""
    unknown: list[str]
    """Classes in the data that the model lacks."""
    records: Records = field(repr=False, compare=False)
    """Every box and detection, which the report is drawn from."""
    diagnostics: Diagnostics | None = None
    """None if only detections were scored, or if no proposal lay on a labelled object."""

    @property
    def groups(self) -> dict[str, Scores]:
        """Of `overall`, `base` and `novel`, those that have classes."""
        groups = {"overall": self.overall, "base": self.base, "novel": self.novel}
        return {name: scores for name, scores in groups.items() if scores}

    def group_of(self, name: str) -> str:
        return "novel" if name in self.novel_classes else "base"

    def over(self, *names: str) -> Scores:
        """The figures of these classes as one group."""
        keys = set(map(name_key, names))
        group = {name: scores for name, scores in self.by_class.items() if name_key(name) in keys}
        if not group or len(group) < len(keys):
            raise BoxgraftError(f"choose one or more of the scored classes: {some(list(self.by_class), 40)}")
        return Scores.together(group, self.records, self.threshold)

    def headline(self) -> list[str]:
        now, best = self.overall.at_threshold, self.overall.best
        lines = [
            f"At a threshold of {now.threshold:g}: "
            f"precision {now.precision:.1f}, recall {now.recall:.1f}, F1 {now.f1:.1f}.",
            f"Boxes found: {now.right} of {self.overall.boxes}. Wrong detections: {now.wrong}.",
        ]
        if best.f1 > now.f1:
            lines.append(f"The best F1 is {best.f1:.1f}, at a threshold of {best.threshold:g}.")
        elif best.right:
            lines.append("No other threshold gives a better F1.")
        return lines

    def notes(self) -> list[str]:
        notes = [
            f"Images: {self.images}. Figures are in percent; AP50 follows the VOC07 rule.",
            "A group's precision, recall and F1 count all of its boxes; its AP is a mean over classes.",
        ]
        if self.absent:
            notes.append(f"Classes of the model with no boxes here, not scored: {len(self.absent)}.")
        if self.unknown:
            notes.append(f"Not scored, as the model lacks them: {some(self.unknown, 40)}.")
        return notes
