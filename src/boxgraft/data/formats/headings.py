"""What each column of a table of boxes holds: by its heading, or failing that by its cells."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field

from boxgraft.data import readings
from boxgraft.data.formats import numerals
from boxgraft.data.images import SUFFIXES

# Headings in lower case without punctuation. Where a file has two for one role, the earlier here wins.
# `x1` is the right edge beside `x0`, and the left edge beside `x2`.
_HEADINGS = {
    "image": "imagepath filepath imgpath filename imagefilename imagename imagefile imgname"
    " image img file path imageurl imageid frame",
    "class": "classname labelname categoryname class label category classes labels name object species tag",
    "code": "classid categoryid labelid classindex cls",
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
    "box": "bbox box boundingbox",
    "across": "imagewidth imgwidth imgw width",
    "down": "imageheight imgheight imgh height",
    "turn": "angle rotation theta",
    "difficult": "difficult",
    "crowd": "iscrowd isgroupof crowd",
    "split": "split subset set",
}
_OTHERS = ("image", "class", "code", "across", "down", "difficult", "crowd", "split")
_NO_CLASS = re.compile(r"source|annotator|author|user|notes?|comments?|date|time|.*url|.*id|pose|folder")

_UNSAID = {"xyxy": 0, "xywh": readings.UNUSUAL}
_BOXES: dict[str, dict[str, float]] = {
    "x0 y0 x1 y1": {"xyxy": 0},
    "cx cy w h": {"cxcywh": 0},
    "x0 y0 w h": {"xywh": 0},
    "x y w h": {"xywh": 0, "cxcywh": readings.UNUSUAL},
    "box": {"xywh": 0, "xyxy": readings.UNUSUAL, "cxcywh": readings.UNUSUAL},
}
"""The columns that may hold a box, and the forms that they may then have, with the cost of each."""

# In the patterns a letter stands for a cell: an Image, a Number, a Flag, other Text, or _ for none.
_HEADLESS = {
    "INNNN[TN]": "image x0 y0 x1 y1 class",  # keras-retinanet
    "INNNNTN": "image x0 y0 x1 y1 class",  # and with a score
    "INNNNTNN": "image x0 y0 x1 y1 class across down",  # SKU-110K
    "ITNNNNN?": "image class x0 y0 x1 y1",
    "INN[TN]NNNN": "image across down class x0 y0 x1 y1",  # TensorFlow's object detection
    "TNNNNINN": "class x0 y0 w h image across down",  # makesense.ai
    "[T_]ITNN(__|NN)NN(NN)?": "split image class x0 y0 - - x1 y1",  # Google's AutoML and Vertex AI
    "ITNN(__|NN)NN(NN)?": "image class x0 y0 - - x1 y1",
}


@dataclass
class Columns:
    titles: list[str]
    """What messages call each column."""
    box: list[str]
    """The roles that hold the box, in order."""
    forms: dict[str, float]
    of: dict[str, int] = field(default_factory=dict)
    """The column of each role."""


def from_header(cells: list[str]) -> Columns | None:
    headings = [_plain(cell) for cell in cells]
    for box, forms in _BOXES.items():
        found = Columns([f"`{cell}`" for cell in cells], box.split(), forms)
        for role in (*found.box, *_OTHERS, *["turn"] * ("cx" in box)):
            known = [headings.index(one) for one in _HEADINGS[role].split() if one in headings]
            if free := [column for column in known if column not in found.of.values()]:
                found.of[role] = free[0]
        if all(role in found.of for role in found.box) and (len(found.box) == 4 or "image" in found.of):
            return found
    return None


def from_row(cells: list[str]) -> Columns | None:
    """For a table with no header, by a row that has a box."""
    kinds = "".join(map(_kind, cells)).rstrip("_")
    for pattern, listed in _HEADLESS.items():
        if re.fullmatch(pattern, kinds):
            roles = listed.split()
            box = "x0 y0 w h" if "w" in roles else "x0 y0 x1 y1"
            forms = _BOXES[box] if len(roles) > 6 else _UNSAID
            titles = [f"column {number + 1}" for number in range(len(cells))]
            return Columns(
                titles, box.split(), forms, {role: n for n, role in enumerate(roles) if role != "-"}
            )
    return None


def is_title(cells: list[str]) -> bool:
    return sum(map(bool, cells)) == 1 and _kind(cells[0]) != "I"


def place_class_number(columns: Columns, rows: Sequence[list[str]]) -> None:
    """With no header, five numbers have the class at one end: the one whose values are the smaller."""
    numeric = [row for row in rows if "".join(map(_kind, row)) == "INNNNN"]
    if numeric and len(numeric) == sum(len(row) > 5 and bool(row[5]) for row in rows):
        first, last = ([numerals.value(row[column], ".") for row in numeric] for column in (1, 5))
        whole_first, whole_last = (all(value.is_integer() for value in one) for one in (first, last))
        if whole_first and (not whole_last or max(first) < max(last)):
            columns.of = {role: n for n, role in enumerate(["image", "class", *columns.box])}


def complete(columns: Columns, header: list[str], rows: Sequence[list[str]], asked: str) -> None:
    """Find the image and the class where no heading names them, or the class where the user does."""
    headings = [_plain(cell) for cell in header]
    if twice := [headings[n] for n in columns.of.values() if headings.count(headings[n]) > 1]:
        raise ValueError(f"two columns are headed {twice[0]!r}")
    if asked and _plain(asked) in headings:
        columns.of["class"] = headings.index(_plain(asked))
    elif "image" in columns.of and "class" in columns.of:
        readings.check_known(asked, header, "csv")
    if "image" in columns.of and "class" in columns.of:
        return

    sample = rows[:: len(rows) // 1000 + 1]
    kinds = [{_kind(row[n]) for row in sample if n < len(row)} - {"_"} for n in range(len(header))]
    if "image" not in columns.of:
        if {"I"} not in kinds:
            raise ValueError("no column names the image, such as `filename`")
        columns.of = {role: n for role, n in columns.of.items() if n != kinds.index({"I"})}
        columns.of["image"] = kinds.index({"I"})
    if "class" in columns.of:
        return
    left = [
        n
        for n, heading in enumerate(headings)
        if "T" in kinds[n] and n not in columns.of.values() and not _NO_CLASS.fullmatch(heading)
    ]
    if len(left) > 1 or (left and asked):
        titles = [header[n].strip() for n in left[:6]]
        raise ValueError(f"it is unclear which column is the class: {readings.way_out('csv', titles)}")
    if left or "code" in columns.of:
        columns.of["class"] = left[0] if left else columns.of["code"]
    elif not asked:
        raise ValueError("no column names the class: add one, or name the only class with --format csv:NAME")


def _plain(heading: str) -> str:
    return re.sub(r"\([^()]*\)|[\W_]", "", heading.casefold())


def _kind(cell: str) -> str:
    if not (cell := cell.strip()):
        return "_"
    if numerals.is_number(cell):
        return "N"
    if cell.casefold() in ("true", "false"):
        return "F"
    return "I" if "." + cell.partition("?")[0].rpartition(".")[2].lower() in SUFFIXES and "." in cell else "T"
