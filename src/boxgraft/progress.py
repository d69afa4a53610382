"""Progress bars on standard error, shown only when that is a terminal."""

from collections.abc import Iterable, Iterator
from typing import TypeVar

from rich.console import Console
from rich.progress import Progress

T = TypeVar("T")

console = Console(stderr=True, markup=False, highlight=False, emoji=False)


def track(items: Iterable[T], description: str, total: int | None = None) -> Iterator[T]:
    """Yield `items` behind a bar that disappears when they end."""
    with Progress(
        console=console, transient=True, redirect_stdout=False, disable=not console.is_terminal
    ) as bar:
        yield from bar.track(items, total=total, description=description)
