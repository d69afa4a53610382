"""Progress bars on standard error, shown only when that is a terminal."""

from collections.abc import Callable, Iterable, Iterator
from contextvars import ContextVar
from operator import length_hint

from rich.console import Console
from rich.progress import Progress

console = Console(stderr=True, markup=False, highlight=False, emoji=False)

watcher: ContextVar[Callable[[str, int, int], object] | None] = ContextVar("watcher", default=None)
"""Set in a thread, it takes the place of that thread's bars: it hears the description, the items done, and
their total or 0. It may raise, to stop the work."""


def track[T](items: Iterable[T], description: str, total: int | None = None) -> Iterator[T]:
    """Yield `items` behind a bar that disappears when they end."""
    if tell := watcher.get():
        total = total or length_hint(items)
        for done, item in enumerate(items):
            tell(description, done, total)
            yield item
        return
    with Progress(
        console=console, transient=True, redirect_stdout=False, disable=not console.is_terminal
    ) as bar:
        yield from bar.track(items, total=total, description=description)
