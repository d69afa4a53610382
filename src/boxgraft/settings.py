"""Presets, and the changes that a caller makes to them by name."""

from collections.abc import Iterator, Mapping
from typing import Any

import msgspec

from boxgraft.errors import BoxgraftError
from boxgraft.text import some

Changes = Mapping[str, object]
"""Such as `{"schedule.rate": 0.01}`. A value may also be the text of one."""


def chosen[T](presets: Mapping[str, T], name: str, changes: Changes | None) -> T:
    """A preset, with `changes` checked and applied."""
    if name not in presets:
        raise BoxgraftError(f"there is no preset {name!r} here; the choice is: {', '.join(presets)}")
    return changed(presets[name], changes)


def changed[T](settings: T, changes: Changes | None) -> T:
    if not isinstance(changes, Mapping | None):
        raise BoxgraftError(f"settings must be a mapping from names to values, not {changes!r}")
    tree = msgspec.to_builtins(settings)
    places = dict(_places(tree))
    for name, value in (changes or {}).items():
        if name not in places:
            raise BoxgraftError(f"there is no setting {name!r} here; the choice is: {some(list(places), 60)}")
        places[name][name.rpartition(".")[2]] = value
        try:
            settings = msgspec.convert(tree, type(settings), strict=False)
        except msgspec.ValidationError as error:
            reason = str(error).partition(" - at ")[0]
            raise BoxgraftError(f"the setting {name} can't be {value!r}: {reason}") from error
    return settings


def _places(tree: dict[str, Any], prefix: str = "") -> Iterator[tuple[str, dict[str, Any]]]:
    """Each setting's dotted name, and the table that holds it."""
    for name, value in tree.items():
        if isinstance(value, dict):
            yield from _places(value, f"{prefix}{name}.")
        else:
            yield prefix + name, tree
