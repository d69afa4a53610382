"""The rows of YOLO files, and what those with more than five columns mean in a set."""

from array import array
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path

import numpy as np

from boxgraft.data.formats import columns, parsing
from boxgraft.data.readings import Array
from boxgraft.data.record import Corners
from boxgraft.errors import BoxgraftError

FORM = "expected `class x_centre y_centre width height`, split by spaces, in fractions of the image (0 to 1)"

Shape = tuple[Corners, float, bool]
"""Corners, the degrees by which they are turned, and whether they are an outline's bounds."""


def rows(file: Path) -> Iterator[tuple[int, list[str]]]:
    for number, line in enumerate(parsing.text(file).split("\n"), 1):
        if row := line.partition("#")[0].split():
            yield number, row


def numbers(row: Sequence[str]) -> list[float]:
    """The class and what follows it, which must begin with a box or a point, at once or after one column."""
    try:
        values = list(map(float, row))
    except ValueError:
        raise ValueError(f"found {' '.join(row)[:60]!r}; {FORM}") from None
    if len(values) < 5:
        raise ValueError(f"found {len(values)} values; {FORM}")
    sure = values[1 if len(values) == 5 else 2 : 5]
    if not (min(sure) >= -0.5 and max(sure) <= 1.5):
        other = {9: "dota", 10: "dota", 15: "kitti", 16: "kitti"}.get(len(values))
        hint = f"; if it is {other.upper()}, pass --format {other}" if other else ""
        raise ValueError(f"found {max(sure, key=abs):g}, which looks like pixels; {FORM}{hint}")
    return values


def wide_shapes(files: Sequence[Path], asked: str) -> dict[Path, dict[int, Shape]]:
    """The shape on each line that has more than five columns. Faulty rows are left for their reader."""
    tables: dict[int, array[float]] = defaultdict(lambda: array("d"))
    for index, file in enumerate(files):
        with suppress(BoxgraftError), parsing.blaming(file):
            for line, row in rows(file):
                try:
                    if len(row) > 5:
                        tables[len(row)].fromlist([index, line, *numbers(row)])
                except ValueError:
                    continue
    # Each row of these is a file's number, a line, a class, and the values.
    arrays = [np.frombuffer(table).reshape(-1, length + 2) for length, table in tables.items() if table]
    shapes: list[dict[int, Shape]] = [{} for _ in files]
    # Six columns are never an outline, and a tracker leaves out the id where it has none.
    for group in ([one for one in arrays if one.shape[1] == 8], [one for one in arrays if one.shape[1] > 8]):
        layout, group = _layout(group, files, asked) if group else ("", [])
        for table in group:
            found = columns.boxes(layout, table[:, 3:]).T.tolist()
            for index, line, x0, y0, x1, y1, turn in zip(
                *table[:, :2].T.astype(int).tolist(), *found, strict=True
            ):
                shapes[index][line] = (x0, y0, x1, y1), turn, "polygon" in layout
    return dict(zip(files, shapes, strict=True))


def _layout(tables: list[Array], files: Sequence[Path], asked: str) -> tuple[str, list[Array]]:
    """The layout, and the tables as it takes them."""
    # CVAT and trackers end a row with an id only if it has one.
    shorter = [table[:, :-1] if _may_end_in_id(table, tables) else table for table in tables]
    for own in (tables, shorter):
        if asked in columns.YOLO and all(columns.fits(asked, table.shape[1] - 3) for table in own):
            return asked, own
    for own in (tables, shorter):
        with np.errstate(all="ignore"):
            groups = [columns.Rows(table[:, 3:], table[:, 0] * 2**20 + table[:, 2]) for table in own]
        if layout := columns.choose(groups, columns.YOLO, "yolo", files[int(own[0][0, 0])]):
            return layout, own
    # The likeliest culprit: a row with a wild value, or else one whose length is odd where most are even.
    wild = [row for table in tables for row in table[~columns.in_range(table[:, 3:]).all(axis=1)][:1]]
    parities = [sum(len(table) for table in tables if table.shape[1] % 2 == odd) for odd in (0, 1)]
    row = wild[0] if wild else min(tables, key=lambda table: parities[table.shape[1] % 2])[0]
    found = f"{max(row[3:], key=abs):g} among {len(row) - 2} values" if wild else f"{len(row) - 2} values"
    raise BoxgraftError(
        f"{files[int(row[0])]}, line {int(row[1])}: found {found}, and no one layout of a box or a polygon"
        " with a score, an id, an angle or keypoints fits all the rows of the set"
    )


def _may_end_in_id(table: Array, tables: list[Array]) -> bool:
    """Whether its last column is whole, and is one more than a polygon or the set's other rows have."""
    lengths = [other.shape[1] - 3 for other in tables]
    length = table.shape[1] - 3
    spare = length - 1 in lengths if len(lengths) == 2 and np.ptp(lengths) == 1 else length % 2
    return bool(spare and np.all(table[:, -1] == table[:, -1].round()))
