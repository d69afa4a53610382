"""What every reader provides."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import ClassVar

from boxgraft.data.readings import check_known
from boxgraft.data.record import Record
from boxgraft.data.tree import Tree


class Reader(ABC):
    """Reads the label files of one set. A `ValueError` from it is reported as a fault of the file."""

    name: ClassVar[str]
    suffixes: ClassVar[tuple[str, ...]]
    per_image: ClassVar[bool] = False
    """Whether each image has a label file of its own, named after it."""
    omits_empty: ClassVar[bool] = False
    """Whether the format says that an image with no label file holds nothing."""
    known_readings: ClassVar[tuple[str, ...] | None] = ()
    """What may follow the format's name and a colon, to settle a doubt. None if the files decide that."""

    def __init__(self, tree: Tree, files: Sequence[Path] = (), reading: str = "") -> None:
        """`files` are all of the set's label files, whichever of them are to be read."""
        if self.known_readings is not None:
            check_known(reading, self.known_readings, self.name)
        self.tree, self.files, self.reading = tree, files, reading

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

    def finish(self, read: Sequence[Record], unread: Sequence[Path]) -> None:  # noqa: B027
        """Do what needs all the records at once, or a look at the files of the other splits."""

    def listed_splits(self, files: Sequence[Path]) -> dict[str, list[Path]]:
        """The label files of each split, where the format keeps lists of them."""
        return {}
