"""Scoring a model on a set that calls its classes by other words."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from boxgraft.data import Dataset, name_key
from boxgraft.errors import BoxgraftError
from boxgraft.text import some

SYNONYMS = {
    "coco-voc": (
        ("airplane", "aeroplane"),
        ("couch", "sofa"),
        ("dining table", "diningtable"),
        ("motorcycle", "motorbike"),
        ("potted plant", "pottedplant"),
        ("tv", "tvmonitor"),
    )
}

Renaming = Mapping[str, str] | str
"""From the data's names to the model's, or the name of a list in `SYNONYMS`."""


def synonyms(title: str, classes: Sequence[str]) -> dict[str, str]:
    """To each of `classes` from its other name, whichever side of the list it is on."""
    if title not in SYNONYMS:
        raise BoxgraftError(f"there is no list of synonyms {title!r}; the choice is: {', '.join(SYNONYMS)}")
    known = {name_key(name): name for name in classes}
    return {
        other: known[name]
        for pair in SYNONYMS[title]
        for name, other in (pair, pair[::-1])
        if name in known and other not in known
    }


def renamed(dataset: Dataset, names: Renaming, classes: Sequence[str]) -> Dataset:
    """`dataset` in the words of a model with these `classes`. Several names may become one."""
    mapping = synonyms(names, classes) if isinstance(names, str) else names
    if not isinstance(mapping, Mapping) or not all(isinstance(x, str) for x in [*mapping, *mapping.values()]):
        raise BoxgraftError(f"names must map classes of the data to the model's, not be {names!r}")
    known = set(map(name_key, classes))
    if missing := [name for name in mapping.values() if name_key(name) not in known]:
        raise BoxgraftError(f"the model has no class {some(missing)}; its classes are: {some(classes, 40)}")
    new = {name_key(old): name for old, name in mapping.items()}
    images = (replace(one, names=[new.get(name_key(name), name) for name in one.names]) for one in dataset)
    return Dataset(images, dataset.summary)
