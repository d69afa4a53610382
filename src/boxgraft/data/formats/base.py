"""What every reader provides."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import ClassVar

from boxgraft.data.record import Record
from boxgraft.data.tree import Tree


class Reader(ABC):
    """Reads the label files of one set. A `ValueError` from it is reported as a fault of the file."""

    name: ClassVar[str]
    suffixes: ClassVar[tuple[str, ...]]
    per_image: ClassVar[bool] = False
    """Whether each image has a label file of its own, named after it."""

    def __init__(self, tree: Tree) -> None:
        self.tree = tree

    @staticmethod
    @abstractmethod
    def recognises(file: Path, glimpse: bytes) -> bool:
        """Whether a file is in this format, by its first and last bytes."""

    @staticmethod
    def accompanies(file: Path) -> bool:
        """Whether a file is a known part of such a set, though it holds no boxes."""
        return False

    @abstractmethod
    def read(self, file: Path) -> Iterator[Record]:
        """A record for each image that the file labels."""

    def listed_splits(self, files: Sequence[Path]) -> dict[str, list[Path]]:
        """The label files of each split, where the format keeps lists of them."""
        return {}
