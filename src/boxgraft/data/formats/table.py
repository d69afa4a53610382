"""CSV: a row for each box, read by its header, or in a well-known order of columns."""

import math
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from functools import partial
from itertools import dropwhile, takewhile
from pathlib import Path

import numpy as np

from boxgraft.data import limits, readings, splits
from boxgraft.data.formats import codes, headings, numerals, parsing
from boxgraft.data.formats.base import Reader
from boxgraft.data.formats.headings import Columns
from boxgraft.data.formats.label_studio import LabelStudio
from boxgraft.data.images import image_size
from boxgraft.data.record import Box, Record, take_small_as_fractions
from boxgraft.errors import BoxgraftError

_FORMULA = re.compile(r"'*[=+\-@\t\r]")

_Row = tuple[int, list[str]]
"""A line's number, and its cells."""


def as_text(cell: str) -> str:
    """A cell that a spreadsheet shows, not computes. The reader takes the apostrophe off again."""
    return f"'{cell}" if _FORMULA.match(cell) else cell


def _from_text(cell: str) -> str:
    return cell[1:] if cell.startswith("'") and _FORMULA.match(cell) else cell


class Table(Reader):
    """The reading is the form of the boxes, the column of the class, or the class of a table with none."""

    name = "csv"
    suffixes = (".csv", ".tsv")
    known_readings = None

    @staticmethod
    def recognises(file: Path, glimpse: bytes) -> bool:
        if LabelStudio.recognises(file, glimpse):  # Its column of regions may be headed `bbox`.
            return False
        text = glimpse.decode(errors="replace")
        return bool(parsing.header(text, headings.from_header) or _first_box(text))

    @staticmethod
    def accompanies(file: Path) -> bool:
        return codes.may_name_classes(file) and not re.search("label", file.name, re.IGNORECASE)

    def read(self, file: Path) -> Iterator[Record]:
        text = parsing.text(file, limits.LABEL_BYTES)
        if head := parsing.header(text, headings.from_header):
            # Joined files repeat their header.
            rows = [row for row in parsing.cells(text, head.delimiter, head.line) if row[1] != head.cells]
            asked = "" if self.reading in readings.FORMS else self.reading
            headings.complete(head.meaning, head.cells, [cells for _, cells in rows], asked)
        elif head := _first_box(text):
            rows = list(dropwhile(lambda row: headings.is_title(row[1]), parsing.cells(text, head.delimiter)))
            headings.place_class_number(head.meaning, [cells for _, cells in rows[:1000]])
        else:
            raise ValueError("expected a header such as filename,class,xmin,ymin,xmax,ymax")

        columns = head.meaning
        records = self._in_doubt(file, rows, columns, head.delimiter) or self._records(file, rows, columns)
        if "turn" in columns.of:
            _turn_by_degrees(records)
        fractions = take_small_as_fractions(records)
        for record in records:
            # In fractions, x and y are as often a centre as a corner.
            even = fractions and len(columns.forms) > 1 and "x0" not in columns.box
            record.forms = dict.fromkeys(columns.forms, 0) if even else columns.forms
        yield from records

    def finish(self, read: Sequence[Record], unread: Sequence[Path]) -> None:
        codes.give_names(read, self.tree)

    def _records(self, file: Path, rows: list[_Row], columns: Columns, decimal: str = ".") -> list[Record]:
        records: dict[tuple[str, str], Record] = {}
        number = partial(_number, columns, decimal)
        for line, cells in rows:
            try:
                _add(records, file, cells, columns, number, self.reading)
            except ValueError as error:
                raise BoxgraftError(f"{file}, line {line}: {error}") from None
        return list(records.values())

    def _in_doubt(
        self, file: Path, rows: list[_Row], columns: Columns, delimiter: str
    ) -> list[Record] | None:
        """The records if there are numbers like `1,030`, by the other numbers and by what fits the images."""
        numeric = [columns.of[role] for role in (*columns.box, "across", "down") if role in columns.of]
        cells = [
            (line, n, row[n]) for line, row in rows for n in numeric if n < len(row) and not row[n].isdigit()
        ]
        if delimiter != ";" and not any("," in cell for *_, cell in cells):
            return None
        doubts = [(line, n, cell) for line, n, cell in cells if numerals.doubtful_mark(cell)]
        proven = numerals.decimal_mark(cell for *_, cell in cells)
        if not (doubts := [one for one in doubts if numerals.doubtful_mark(one[2]) != proven]):
            return self._records(file, rows, columns, proven or ".")
        lines = {line for line, _, _ in doubts[:100]}
        telling = [row for row in rows if row[0] in lines]
        marks = [mark for mark in proven or ".," if self._fit(self._records(file, telling, columns, mark))]
        if len(marks) == 1:
            return self._records(file, rows, columns, marks[0])
        line, column, cell = doubts[0]
        raise BoxgraftError(
            f"{file}, line {line}: {columns.titles[column]} is {cell!r}, which may be a thousand or have"
            " three decimals: write thousands without a separator, and decimals with two places"
        )

    def _fit(self, records: list[Record]) -> bool:
        """Whether most of the boxes are a pixel or more across, and lie in their images."""
        sound = []
        for record in records:
            with suppress(LookupError, BoxgraftError):
                assert record.file
                image = self.tree.find(record.file, record.references, record.split)
                size = record.size if all(record.size) else image_size(image)
                boxes = np.reshape([box.xyxy for box in record.boxes], (-1, 4))
                wide = (boxes[:, 2:] - boxes[:, :2] >= 1).all(axis=1)
                sound += (wide & (readings.damage(boxes / (*size, *size)) < 0.1)).tolist()
        return sum(sound) > 0.8 * len(sound)


def _first_box(text: str) -> parsing.Header[Columns] | None:
    """The first row with a box. Under a header that is not understood, the columns could be anything."""
    if found := parsing.header(text, headings.from_row, lines=200):
        above = takewhile(lambda row: row[0] < found.line, parsing.cells(text, found.delimiter))
        if any(sum(map(bool, cells)) > 2 and not any(map(numerals.is_number, cells)) for _, cells in above):
            return None
    return found


def _number(columns: Columns, decimal: str, cell: str, role: str) -> float:
    if decimal == ".":
        try:
            return float(cell)
        except ValueError:
            pass
    try:
        return numerals.value(cell, decimal)
    except ValueError:
        return parsing.number(cell, columns.titles[columns.of[role]])


def _add(
    records: dict[tuple[str, str], Record],
    file: Path,
    row: list[str],
    columns: Columns,
    number: Callable[[str, str], float],
    only_class: str,
) -> None:
    if len(row) > len(columns.titles) and any(map(str.strip, row[len(columns.titles) :])):
        raise ValueError(
            f"{len(row)} cells under {len(columns.titles)} headings; quote a cell with a comma in it"
        )
    cells = {role: row[column].strip() for role, column in columns.of.items() if column < len(row)}
    if not (image := _from_text(cells.get("image", ""))):
        raise ValueError("the row names no image")
    split = splits.named_in([cells["split"]]) if "split" in cells else ""
    sized = cells.get("across") and cells.get("down")
    size = (number(cells["across"], "across"), number(cells["down"], "down")) if sized else (0, 0)
    if (record := records.get((image, split))) is None:
        record = records[image, split] = Record(file, [image], size, split=split)
    elif size != record.size and size != (0, 0):
        raise ValueError(f"an earlier row gives {image} another size")
    if not cells.get("class") and not any(cells.get(role, "").strip("[]") for role in columns.box):
        return  # A picture with nothing in it.

    if len(columns.box) == 4:
        values = [number(cells.get(role, ""), role) for role in columns.box]
    else:
        listed = cells.get("box", "").strip("[]()").replace(",", " ").split()
        if len(values := [parsing.number(one, "a number of the box") for one in listed]) != 4:
            raise ValueError(f"{columns.titles[columns.of['box']]} must hold four numbers")
    flags = (
        ("difficult" in cells and parsing.flag(cells["difficult"])),
        ("crowd" in cells and parsing.flag(cells["crowd"])),
    )
    name = _from_text(cells.get("class", "")) if "class" in columns.of else only_class
    turn = number(cells["turn"], "turn") if cells.get("turn") else 0
    record.boxes.append(Box(name, readings.corners(next(iter(columns.forms)), *values), *flags, turn))


def _turn_by_degrees(records: list[Record]) -> None:
    """Angles that all lie within 2π, and are not all whole, were given in radians."""
    turns = {abs(box.turn) for record in records for box in record.boxes}
    if all(turn <= 6.2832 for turn in turns) and any(turn % 1 for turn in turns):
        for record in records:
            record.boxes = [box._replace(turn=math.degrees(box.turn)) for box in record.boxes]
