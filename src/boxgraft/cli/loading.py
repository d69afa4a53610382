"""Getting the data and the model that a command names."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from boxgraft.cli.terminal import tell

if TYPE_CHECKING:
    from boxgraft import Detector
    from boxgraft.data import Dataset


def read_data(
    path: Path, split: str | None, format: str | None, prefer: Sequence[str] = ("train",)
) -> "Dataset":
    """Read a labelled set, and tell briefly what it holds and what was mended or dropped."""
    from boxgraft.data import load_dataset

    dataset = load_dataset(path, split, format=format, prefer=prefer)
    tell(f"{path}: {dataset.summary.headline}")
    for note in dataset.summary.notes():
        tell(f"  {note}")
    return dataset


def read_model(source: str) -> "Detector":
    from boxgraft import Detector

    return Detector.load(source)
