"""What reading a set found, mended and left out."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from enum import Enum

from boxgraft.text import printable


class Finding(Enum):
    """Something that reading did about the labels, worded to be followed by a count."""

    REORDERED = "boxes with swapped corners, reordered"
    CLIPPED = "boxes past the image's edge, clipped"
    BOUNDED = "polygons and other shapes, replaced by their bounds"
    TURNED = "images labelled sideways, boxes turned upright"
    SCALED = "images resized since labelling, boxes scaled"
    REREAD = "images whose boxes were read as corners, sizes or centres against the format's custom"
    SORTED = "tracks matched to images in CVAT's default order, 10 before 2 (or pass --format cvat:natural)"
    CODES = "folders whose classes are numbers or codes, with no list of names"
    NOT_CROWDS = "classes that have only crowd boxes, as CVAT marks masks, taken as examples"
    BACKGROUND = "images with no YOLO label file, scored as holding nothing"
    RESPELLED = "other spellings of a class, joined with it"
    RELABELLED = "images labelled more than once, the ground truth or else the latest taken"
    NO_AREA = "boxes of no area, dropped"
    OUTSIDE = "boxes outside their image, dropped"
    REPEATED = "repeated boxes, dropped"
    NOT_A_BOX = "labels that outline nothing (points, lines, tags), dropped"
    NAMELESS = "regions with no label, dropped"
    WRONG_SIZE = "images whose stated size is not their own, left out"
    MISSING = "labelled images not found, left out"
    UNREADABLE = "unreadable images or folders, left out"
    UNLABELLED = "unlabelled images, left out"
    NO_SPLIT = "labels that belong to no split, read only with --split all"
    UNRECOGNISED = "files that are not labels in this format, not read"


@dataclass(frozen=True)
class Summary:
    """`str()` gives a line on what was read, then one for each kind of finding."""

    images: int = 0
    boxes: int = 0
    empty: int = 0
    """Images that are labelled as holding nothing."""
    ignored: int = 0
    """Boxes marked difficult or crowd."""
    format: str | None = None
    split: str | None = None
    """The split that was read, or None for everything."""
    splits: tuple[str, ...] = ()
    """The splits that the set has."""
    findings: Mapping[Finding, Sequence[str]] = field(default_factory=dict)
    """For each kind of finding, where it was made: one entry for each box, image or file."""

    def count(self, finding: Finding) -> int:
        return len(self.findings.get(finding, ()))

    @property
    def unlabelled(self) -> int:
        """Images that have no labels, and so are not in the dataset."""
        return self.count(Finding.UNLABELLED)

    def notes(self, examples: int | None = 2) -> list[str]:
        """A line for each kind of finding, which names so many of its places, or all of them."""
        lines = []
        for finding in filter(self.count, Finding):
            places = list(dict.fromkeys(self.findings[finding]))
            shown = places[:examples]
            rest = f" and {len(places) - len(shown):,} more" if len(places) > len(shown) else ""
            lines.append(printable(f"{finding.value}: {self.count(finding):,} ({'; '.join(shown)}{rest})"))
        return lines

    @property
    def headline(self) -> str:
        """Such as `30 images (1 empty), 212 boxes; yolo, split train`."""
        images = f"{self.images:,} image{'s' * (self.images != 1)}"
        boxes = f"{self.boxes:,} box{'es' * (self.boxes != 1)}"
        empty = f" ({self.empty:,} empty)" if self.empty else ""
        ignored = f" ({self.ignored:,} difficult or crowd)" if self.ignored else ""
        origin = f"; {self.format}" if self.format else ""
        split = f", split {self.split}" if self.split else ""
        return printable(f"{images}{empty}, {boxes}{ignored}{origin}{split}")

    def __str__(self) -> str:
        return "\n  ".join([self.headline, *self.notes()])
