"""Plain text for a terminal, safe whatever a class or a file is called."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence

from rich.cells import cell_len

# Control codes, line separators, direction overrides, and the surrogates that stand for undecodable bytes.
_UNPRINTABLE = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")


def printable(text: str) -> str:
    """`text` on one line, with whatever a terminal would obey spelled out as an escape."""
    return _UNPRINTABLE.sub(lambda match: ascii(match[0])[1:-1], text)


def tally(names: Iterable[str]) -> str:
    """Such as `3 coin, 1 cup`, the commonest first."""
    return ", ".join(f"{count} {name}" for name, count in Counter(names).most_common()) or "nothing"


def table(rows: Sequence[Sequence[str]], align: str) -> str:
    """`rows` in columns. `align` has a `<` or a `>` for each column, and an empty row is a blank line."""
    rows = [[printable(cell) for cell in row] for row in rows]
    widths = [max(map(cell_len, column)) for column in zip(*filter(None, rows), strict=True)]

    def pad(cell: str, width: int, side: str) -> str:
        gap = " " * (width - cell_len(cell))
        return cell + gap if side == "<" else gap + cell

    return "\n".join("  ".join(map(pad, row, widths, align, strict=False)).rstrip() for row in rows)


def some(names: Sequence[str], most: int = 8) -> str:
    """Such as `cat, dog and 3 more`, for a message."""
    rest = f" and {len(names) - most} more" if len(names) > most else ""
    return ", ".join(names[:most]) + rest or "none"
