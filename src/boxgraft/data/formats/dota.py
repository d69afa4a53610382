"""DOTA text: a file for each image, and a row for each object, with four corners in pixels and a name."""

import re
from collections.abc import Iterator
from pathlib import Path

from boxgraft.data.formats import parsing, shapes
from boxgraft.data.formats.base import Reader
from boxgraft.data.record import Record

_START = re.compile(
    rb"(?:imagesource|gsd|acquisition dates?)\s*:"
    rb"|(?:-?[\d.][\d.eE+-]*+[ \t,]++){8}(?![-+]?[\d.][\d.eE+-]*+(?:[\s,]|$)|(?i:nan|inf)\b|#\s)\S"
)
_FORM = "expected `x1 y1 x2 y2 x3 y3 x4 y4 class difficult`"


class Dota(Reader):
    name = "dota"
    suffixes = (".txt",)
    per_image = True

    @staticmethod
    def recognises(file: Path, glimpse: bytes) -> bool:
        return bool(_START.match(glimpse))

    def read(self, file: Path) -> Iterator[Record]:
        record = Record(file, [file.stem])
        for number, row in parsing.rows(file):
            if "," in row[0]:
                row = " ".join(row).replace(",", " ").split()
            if re.match(r"[A-Za-z ]+:", " ".join(row[:3])):  # Where the image came from, and its scale.
                continue
            with parsing.on_line(file, number):
                if len(row) < 9:
                    raise ValueError(f"found {len(row)} values; {_FORM}")
                points = [parsing.number(one, "a corner") for one in row[:8]]
                # The tool that cuts tiles writes 2 for an object that it cut.
                difficult = len(row) > 9 and row[-1] in ("0", "1", "2") and row.pop() != "0"
                record.add_bounds(" ".join(row[8:]), shapes.outline(points[::2], points[1::2]), difficult)
        yield record
