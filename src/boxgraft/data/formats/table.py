"""CSV: a row for each box, read by its header."""

import csv
import io
import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

from boxgraft.data import limits, splits
from boxgraft.data.formats import parsing
from boxgraft.data.formats.base import Reader
from boxgraft.data.record import Box, Record
from boxgraft.errors import BoxgraftError

# Headings in lower case without punctuation. Where a file has two for one role, the earlier here wins.
# `x1` is the right edge beside `x0`, and the left edge beside `x2`.
_HEADINGS = {
    "image": "imagepath filepath imgpath filename imagefilename imagename imagefile imgname"
    " image img file path imageurl imageid frame",
    "class": "classname labelname categoryname class label category classes labels name object species tag",
    "x0": "xmin minx x0 x1 left xtl bboxxmin bboxx1 bboxleft",
    "y0": "ymin miny y0 y1 top ytl bboxymin bboxy1 bboxtop",
    "x1": "xmax maxx x2 x1 right xbr bboxxmax bboxx2",
    "y1": "ymax maxy y2 y1 bottom ybr bboxymax bboxy2",
    "x": "bboxx boxx x",
    "y": "bboxy boxy y",
    "cx": "xcenter xcentre centerx centrex cx xc",
    "cy": "ycenter ycentre centery centrey cy yc",
    "w": "bboxwidth boxwidth bboxw boxw w width",
    "h": "bboxheight boxheight bboxh boxh h height",
    "across": "imagewidth imgwidth imgw width",
    "down": "imageheight imgheight imgh height",
    "difficult": "difficult",
    "crowd": "iscrowd isgroupof crowd",
    "split": "split subset set",
}
_LAYOUTS = (("x0", "y0", "x1", "y1"), ("cx", "cy", "w", "h"), ("x0", "y0", "w", "h"), ("x", "y", "w", "h"))
_FORM = "expected a header such as filename,class,xmin,ymin,xmax,ymax"
_THOUSANDS = re.compile(r"-?[1-9]\d{0,2}([.,])\d{3}")
_FORMULA = re.compile(r"'*[=+\-@\t\r]")


def as_text(cell: str) -> str:
    """A cell that a spreadsheet shows, not computes. The reader takes the apostrophe off again."""
    return f"'{cell}" if _FORMULA.match(cell) else cell


def _from_text(cell: str) -> str:
    return cell.removeprefix("'") if _FORMULA.match(cell) else cell


@dataclass(frozen=True)
class _Header:
    line: int
    delimiter: str
    cells: list[str]
    columns: dict[str, int]
    layout: tuple[str, ...]


class Table(Reader):
    name = "csv"
    suffixes = (".csv", ".tsv")

    @staticmethod
    def recognises(file: Path, glimpse: bytes) -> bool:
        return _header(glimpse.decode(errors="replace")) is not None

    def read(self, file: Path) -> Iterator[Record]:
        text = parsing.text(file, limits.LABEL_BYTES)
        if (header := _header(text)) is None:
            raise ValueError(_FORM)
        for role, example in (("image", "filename"), ("class", "class")):
            if role not in header.columns:
                raise ValueError(f"no column names the {role}, such as `{example}`; {_FORM}")
        headings = [_plain(cell) for cell in header.cells]
        if twice := [
            headings[column] for column in header.columns.values() if headings.count(headings[column]) > 1
        ]:
            raise ValueError(f"two columns are headed {twice[0]!r}")

        records: dict[tuple[str, str], Record] = {}
        decimal = _decimal_mark(text, header.delimiter)
        rows = csv.reader(
            islice(io.StringIO(text), header.line, None), delimiter=header.delimiter, skipinitialspace=True
        )
        for row in rows:
            if row != header.cells and any(map(str.strip, row)):  # Joined files repeat their header.
                try:
                    _add(records, file, row, header, decimal)
                except ValueError as error:
                    raise BoxgraftError(f"{file}, line {header.line + rows.line_num}: {error}") from None
        fractions = _fractions(records)
        if fractions and header.layout[0] == "x" and any(record.boxes for record in records.values()):
            raise ValueError(
                "fractions under x and y may be corners or centres: head them left, top or cx, cy"
            )
        for record in records.values():
            record.fractions = fractions
            yield record


def _fractions(records: dict[tuple[str, str], Record]) -> bool:
    """Whether all boxes lie within about one unit, which as pixels would make no sense."""
    return max((max(box.xyxy) for record in records.values() for box in record.boxes), default=0) <= 2


def _decimal_mark(text: str, delimiter: str) -> str:
    """The mark that some cell shows to part decimals. Semicolons hint at commas, but prove nothing."""
    if delimiter == ",":
        return "."
    edge = re.escape(delimiter)
    proof = re.search(
        rf'{edge}"?-?(?!{_THOUSANDS.pattern}\b)\d+(?P<mark>[.,])\d+"?(?:{edge}|$)', text, re.MULTILINE
    )
    return proof["mark"] if proof else "" if delimiter == ";" else "."


def _plain(heading: str) -> str:
    return re.sub(r"\(.*\)|[\W_]", "", heading.casefold())


def _header(text: str) -> _Header | None:
    """The first line that heads the four columns of a box. A spreadsheet may have a title above it."""
    for number, line in enumerate(re.split(r"\r\n?|\n", text[: 2**16])[:20], 1):
        for delimiter in ",;\t|":
            cells = next(csv.reader([line], delimiter=delimiter, skipinitialspace=True))
            headings = [_plain(cell) for cell in cells]
            for layout in _LAYOUTS:
                columns: dict[str, int] = {}
                for role in (*layout, "image", "class", "across", "down", "difficult", "crowd", "split"):
                    known = [one for one in _HEADINGS[role].split() if one in headings]
                    if free := [
                        headings.index(one) for one in known if headings.index(one) not in columns.values()
                    ]:
                        columns[role] = free[0]
                if all(role in columns for role in layout):
                    return _Header(number, delimiter, cells, columns, layout)
    return None


def _add(
    records: dict[tuple[str, str], Record], file: Path, row: list[str], header: _Header, decimal: str
) -> None:
    if any(map(str.strip, row[len(header.cells) :])):
        raise ValueError(
            f"{len(row)} cells under {len(header.cells)} headings; quote a cell with a comma in it"
        )
    cells = {role: row[column].strip() for role, column in header.columns.items() if column < len(row)}

    def number(role: str) -> float:
        cell, what = cells.get(role, ""), f"`{header.cells[header.columns[role]]}`"
        if (grouped := _THOUSANDS.fullmatch(cell)) and grouped[1] != decimal:
            raise ValueError(f"{what} is {cell!r}, which may be a thousand: write it without the separator")
        return parsing.number(cell.replace(decimal or ".", "."), what)

    if not (image := _from_text(cells.get("image", ""))):
        raise ValueError("the row names no image")
    split = splits.named_in([cells["split"]]) if "split" in cells else ""
    size = (number("across"), number("down")) if cells.get("across") and cells.get("down") else (0, 0)
    if (record := records.get((image, split))) is None:
        record = records[image, split] = Record(file, [image], size, split=split)
    elif size != record.size and size != (0, 0):
        raise ValueError(f"an earlier row gives {image} another size")
    if not any(cells.get(role) for role in ("class", *header.layout)):
        return  # A picture with nothing in it.

    x, y, third, fourth = map(number, header.layout)
    if header.layout[0] == "cx":
        x, y = x - third / 2, y - fourth / 2
    corners = (x, y, x + third, y + fourth) if header.layout[2] == "w" else (x, y, third, fourth)
    flags = (
        ("difficult" in cells and parsing.flag(cells["difficult"])),
        ("crowd" in cells and parsing.flag(cells["crowd"])),
    )
    record.boxes.append(Box(_from_text(cells.get("class", "")), corners, *flags))
