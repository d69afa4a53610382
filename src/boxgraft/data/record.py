"""What a reader hands to the check: one image's labels, as the file states them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from boxgraft.data.summary import Finding

Corners = tuple[float, float, float, float]


class Box(NamedTuple):
    name: str
    xyxy: Corners
    difficult: bool = False
    crowd: bool = False
    turn: float = 0
    """Degrees about its centre. A box in fractions can be turned only once its image is known."""


@dataclass
class Record:
    file: Path | None
    """The label file, or None for an example in memory."""
    references: Sequence[str] = ()
    """What the file calls the image, most trusted first. They may be stale, or from another machine."""
    size: tuple[float, float] = (0, 0)
    """The width and height that the file states, or zeros."""
    fractions: bool = False
    """Whether the boxes are in fractions of the image's sides, not in pixels."""
    split: str = ""
    embedded: str | None = None
    """The image itself, in base64."""
    boxes: list[Box] = field(default_factory=list)
    findings: list[Finding] = field(default_factory=list)
    forms: Mapping[str, float] | None = None
    """Which of `readings.FORMS` the boxes may be in, and at what cost. They were read as the first."""

    def add_bounds(self, name: str, corners: Corners, difficult: bool = False, crowd: bool = False) -> None:
        """Add the bounds of a shape that is not a plain box."""
        self.boxes.append(Box(name, corners, difficult, crowd))
        self.findings.append(Finding.BOUNDED)


def take_small_as_fractions(records: Sequence[Record]) -> bool:
    """For formats with no fixed unit: boxes that all lie within about one unit make no sense as pixels."""
    fractions = all(max(box.xyxy) <= 2 for record in records for box in record.boxes)
    for record in records:
        record.fractions = fractions
    return fractions
