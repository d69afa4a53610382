"""Results go to standard output, and remarks to standard error."""

import json
import sys
from collections.abc import Sequence

from boxgraft.progress import console
from boxgraft.text import printable, table


def say(line: str = "") -> None:
    """Print one line of the result."""
    show(printable(line))


def say_table(rows: Sequence[Sequence[str]], align: str) -> None:
    show(table(rows, align))


def say_json(value: object) -> None:
    show(json.dumps(value))


def show(text: str) -> None:
    """Print a part of the result whose names are already `printable`."""
    if sys.stdout.isatty() and sys.stderr.isatty():
        console.out(text)  # It knows to print above a progress bar.
    else:
        print(text, flush=True)


def tell(remark: str) -> None:
    """Print one line that is no part of the result."""
    console.out(printable(remark))


def complain(problem: str) -> None:
    tell(f"boxgraft: {problem}")
