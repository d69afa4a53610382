"""Which split a file belongs to, and which split to read."""

import re
from collections.abc import Collection, Iterable, Sequence
from pathlib import Path

from boxgraft.errors import BoxgraftError

_SPELLINGS = {
    **dict.fromkeys(["train", "training"], "train"),
    **dict.fromkeys(["val", "valid", "validation", "validate"], "val"),
    **dict.fromkeys(["test", "testing"], "test"),
    "trainval": "trainval",
}


def canonical(split: str) -> str:
    """One spelling for each split: `Valid` is `val`."""
    return _SPELLINGS.get(split.strip().casefold(), split.strip().casefold())


def named_in(parts: Iterable[str]) -> str:
    """The split named by the innermost of these parts of a path, as in `instances_val2017`, or nothing."""
    for part in reversed(list(parts)):
        named = {_SPELLINGS[word] for word in re.findall(r"[^\W\d_]+", part.casefold()) if word in _SPELLINGS}
        if len(named) == 1:  # `train_test_split` is neither.
            return named.pop()
    return ""


def choose(present: Collection[str], asked: str | None, prefer: Sequence[str], place: Path) -> str | None:
    """The split to read, or None for everything."""
    listed = ", ".join(sorted(present))
    if asked is not None:
        split = canonical(asked)
        if split in present:
            return split
        if split == "all" or (not present and split == named_in(place.parts[-2:])):
            return None
        has = f"its splits are {listed}" if present else "it has no splits, so leave out --split"
        raise BoxgraftError(f"{place} has no split {asked!r}: {has}")
    for split in map(canonical, prefer):
        for candidate in (split, "trainval") if split == "train" else (split,):
            if candidate in present:
                return candidate
    if len(present) > 1:
        raise BoxgraftError(f"{place} has no split {' or '.join(prefer)}: pass --split with {listed} or all")
    return None
