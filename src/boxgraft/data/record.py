"""What a reader hands to the check: one image's labels, as the file states them."""

from collections.abc import Sequence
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

    def add_bounds(self, name: str, corners: Corners, difficult: bool = False, crowd: bool = False) -> None:
        """Add the bounds of a shape that is not a plain box."""
        self.boxes.append(Box(name, corners, difficult, crowd))
        self.findings.append(Finding.BOUNDED)
