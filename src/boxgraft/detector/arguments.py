"""Checks on what callers pass, made once, at the edge."""

import warnings
from collections.abc import Iterable, Sequence
from numbers import Integral

from boxgraft.data import Dataset, DataSource, load_dataset, name_key
from boxgraft.data.names import as_names
from boxgraft.defaults import TEST_SPLITS
from boxgraft.errors import BoxgraftError
from boxgraft.text import some

Names = str | Iterable[str]


def read(data: DataSource, split: str | None, *, scored: bool = False, depth: int = 0) -> Dataset:
    """The data as a dataset. Whoever didn't load it themselves hears of what was dropped or left out."""
    dataset = load_dataset(data, split, prefer=TEST_SPLITS if scored else ("train",))
    dataset = dataset.with_background() if scored else dataset
    if dataset is not data and (notes := dataset.summary.notes()):
        warnings.warn(" ".join(notes), stacklevel=4 + depth)
    return dataset


def names(classes: Names) -> list[str]:
    listed = [classes] if isinstance(classes, str) or not isinstance(classes, Iterable) else list(classes)
    if not listed or not all(isinstance(name, str) for name in listed):
        raise BoxgraftError(f"classes must be one or more names, not {listed!r}")
    return as_names(listed)


def among(classes: Names, known: Sequence[str], owner: str) -> list[str]:
    """`classes` as `known` spells them."""
    spelling = {name_key(name): name for name in known}
    asked = names(classes)
    if missing := [name for name in asked if name_key(name) not in spelling]:
        raise BoxgraftError(f"{owner} has no class {some(missing)}; its classes are: {some(known, 40)}")
    return [spelling[name_key(name)] for name in asked]


def whole(name: str, value: object, least: int) -> int:
    if not isinstance(value, Integral) or int(value) < least:
        raise BoxgraftError(f"{name} must be a whole number of {least} or more, not {value!r}")
    return int(value)
