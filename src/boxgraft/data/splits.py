"""Which split a file belongs to, and which split to read."""

import re
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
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


def plain(name: str) -> str:
    """The split whose name this is, give or take a year, or nothing."""
    return _SPELLINGS.get(name.casefold().rstrip("0123456789"), "")


def named_in(parts: Iterable[str]) -> str:
    """The split named by the innermost of these parts of a path, as in `instances_val2017`, or nothing."""
    for part in reversed(list(parts)):
        named = {_SPELLINGS[word] for word in re.findall(r"[^\W\d_]+", part.casefold()) if word in _SPELLINGS}
        if len(named) == 1:  # `train_test_split` is neither.
            return named.pop()
    return ""


def grouped[T](
    items: Iterable[T], split_of: Callable[[T], str], listed: Mapping[str, Iterable[T]] | None = None
) -> dict[str, list[T]]:
    """The items of each split, in their order, and under "" those of none. A list outranks a name."""
    items = list(items)
    groups: dict[str, list[T]] = {}
    for item in items:
        groups.setdefault(split_of(item), []).append(item)
    for split, members in (listed or {}).items():
        groups[split] = list(filter(set(members).__contains__, items))
    groups.pop("", None)
    placed = {item for members in groups.values() for item in members}
    if rest := [item for item in items if item not in placed]:
        # Beside a part that is held out, the rest is what there is to learn from.
        groups["train" if groups and groups.keys() <= {"val", "test"} else ""] = rest
    return groups


def choose(groups: Collection[str], asked: str | None, prefer: Sequence[str], place: Path) -> str | None:
    """The split to read, or None for everything."""
    present = sorted(filter(None, groups))
    if asked is not None:
        split = canonical(asked)
        if split in present:
            return split
        if split == "all" or (split and not present and split == named_in(place.parts[-2:])):
            return None
        has = f"its splits are {', '.join(present)}" if present else "it has no splits, so leave out --split"
        raise BoxgraftError(f"{place} has no split {asked!r}: {has}")
    for split in map(canonical, prefer):
        for candidate in (split, "trainval") if split == "train" else (split,):
            if candidate in present:
                return candidate
    if len(present) > 1:
        options = f"{', '.join(present)} or all"
        raise BoxgraftError(f"{place} has no split {' or '.join(prefer)}: pass --split with {options}")
    return present[0] if present else None
