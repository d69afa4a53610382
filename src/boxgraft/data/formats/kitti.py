"""KITTI text: a file for each image, and a row for each object, whose fifth to eighth columns are its box."""

import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from boxgraft.data.formats import parsing
from boxgraft.data.formats.base import Reader
from boxgraft.data.formats.image_sets import listed_by_stem
from boxgraft.data.paths import fold, lookup
from boxgraft.data.record import Box, Record
from boxgraft.data.summary import Finding

# Seven numbers follow the name, then seven more for the box in space, which tools may omit, then a score.
_START = re.compile(
    rb"(?:(?![-+]?[\d.][\d.eE+-]*+\s|#\s)[^\s:]++[ \t]*+){1,9}(?<=\s)"
    rb"(?:[ \t]*+-?[\d.][\d.eE+-]*+){7}"
    rb"(?:(?:[ \t]++-?[\d.][\d.eE+-]*+){7,8})?[ \t]*+(?:[\r\n]|$)"
)
_FORM = "expected `class truncated occluded alpha left top right bottom`, and KITTI's seven more or none"


class Kitti(Reader):
    name = "kitti"
    suffixes = (".txt",)
    per_image = True

    @staticmethod
    def recognises(file: Path, glimpse: bytes) -> bool:
        return bool(_START.match(glimpse)) and not Kitti.accompanies(file)

    @staticmethod
    def accompanies(file: Path) -> bool:
        return fold(file.parent.name) in ("calib", "planes", "oxts")

    def read(self, file: Path) -> Iterator[Record]:
        record = Record(file, [file.stem])
        for number, row in parsing.rows(file):
            with parsing.on_line(file, number):
                # A name may have spaces in it.
                start = next((n for n in range(1, len(row)) if parsing.is_number(row[n])), len(row))
                if len(row) - start not in (7, 14, 15):
                    raise ValueError(f"found {len(row) - start} values after the class; {_FORM}")
                x0, y0, x1, y1 = (parsing.number(one, "a corner") for one in row[start + 3 : start + 7])
            if fold(name := " ".join(row[:start])) == "dontcare":
                record.findings.append(Finding.NAMELESS)
            else:
                record.boxes.append(Box(name, (x0, y0, x1, y1)))
        yield record

    def listed_splits(self, files: Sequence[Path]) -> dict[str, list[Path]]:
        listed = listed_by_stem(self.tree, files)
        if lookup(self.tree.root, ["testing"]):  # Its unlabelled images are numbered from 0 again.
            listed.pop("test", None)
        return listed
