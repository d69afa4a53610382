from typing import Literal

from rich.filesize import decimal

from boxgraft.cli.terminal import say_table, tell
from boxgraft.runtime import cache as store


def cache(action: Literal["show", "clear"] = "show", /) -> None:
    """Show or clear the cache of features and exported backbones.

    `BOXGRAFT_CACHE` moves it, and `BOXGRAFT_CACHE_GB` sets its limit.

    Parameters
    ----------
    action
        What to do. All that is cleared is made again when it is needed.
    """
    if action == "clear":
        before = store.size()
        store.clear()
        tell(f"Freed {decimal(before - store.size())}.")
    rows = [
        ["folder", str(store.directory())],
        ["size", decimal(store.size())],
        ["limit", decimal(store.limit())],
    ]
    say_table(rows, "<<")
