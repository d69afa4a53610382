"""`load_dataset`: from whatever the user has to a checked dataset."""

from __future__ import annotations  # or `help` spells out every alias in a signature

from collections.abc import Iterable, Sequence
from os import PathLike
from typing import TYPE_CHECKING

from boxgraft.data.dataset import Dataset
from boxgraft.data.disk import from_disk
from boxgraft.data.memory import Example, from_memory

if TYPE_CHECKING:
    from supervision import DetectionDataset

type DataSource = str | PathLike[str] | Dataset | DetectionDataset | Example | Iterable[Example]


def load_dataset(
    data: DataSource,
    split: str | None = None,
    *,
    format: str | None = None,
    prefer: Sequence[str] = ("train",),
) -> Dataset:
    """Read labelled images from a folder, a label file, a zip, or memory.

    With no `split`, this reads the first of `prefer` that the set has, or everything if it has no splits.
    The split `all` is everything. `format` is needed only where a folder holds labels in several,
    or to settle a doubt that an error names, as in `yolo:cxcywh,score`.
    Data in memory has neither splits nor a format, and a `Dataset` is returned as it is.
    """
    if isinstance(data, Dataset):
        return data
    if isinstance(data, str | PathLike):
        return from_disk(data, split, format, prefer)
    return from_memory(data)
