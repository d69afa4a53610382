"""The class numbers for new YOLO labels, which must be those of the set that the labels join."""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from boxgraft.data import name_key
from boxgraft.data.formats import parsing
from boxgraft.data.formats.legend import Legend, find_legend, lists_names, numbers_under
from boxgraft.data.paths import absolute, is_label_folder
from boxgraft.errors import BoxgraftError
from boxgraft.files import Output
from boxgraft.text import some, tally

LISTING = "classes.txt"


class Numbering:
    """A new set gets a classes.txt, and a plain one grows by the names that it lacks.

    Any other statement of names, such as a data.yaml, is never changed: other classes are left out.
    """

    def __init__(
        self,
        out: Path,
        labels: Sequence[Path],
        folders: Sequence[Path],
        classes: Sequence[str],
        needed: Sequence[str],
    ) -> None:
        """`labels` are the files to be written, and `folders` will get the labels of videos' frames."""
        self._out, self._classes, self._needed = absolute(out), classes, needed
        if clash := next((label for label in labels if label.name.lower() == LISTING), None):
            raise BoxgraftError(f"the labels of an image named `classes` would replace {clash}: rename it")
        self._growth: tuple[Output, bytes] | None = None
        self._left_out: dict[Path, Counter[str]] = {}
        places = {*folders, *(label.parent for label in labels)}
        self._legends = {folder: _legend(absolute(folder), self._out) for folder in places}
        self._numbers = {folder: self._numbers_by(legend) for folder, legend in self._legends.items()}

    def of(self, names: Sequence[str], folder: Path) -> list[int | None]:
        """The numbers for a label file in `folder`, and None for a class that its set lacks."""
        if self._growth:  # only now, since another writer of the run might have refused to start
            (listing, content), self._growth = self._growth, None
            with listing.writing(durable=False) as scratch:
                scratch.write_bytes(content)
        numbers = [self._numbers[folder].get(name_key(name)) for name in names]
        if None in numbers and (legend := self._legends[folder]):
            lacking = (name for name, number in zip(names, numbers, strict=True) if number is None)
            self._left_out.setdefault(legend.files[0], Counter()).update(lacking)
        return numbers

    def notes(self) -> list[str]:
        return [
            f"Left out of the YOLO labels, as {file} has no such class: {tally(counts.elements())}."
            for file, counts in self._left_out.items()
        ]

    def _numbers_by(self, legend: Legend | None) -> dict[str, int]:
        names = legend.names if legend else {}
        numbers = {name_key(name): number for number, name in reversed(names.items())}
        lacking = [name for name in self._classes if name_key(name) not in numbers]
        if legend is None or self._is_plain(legend):
            self._grow(lacking, new=legend is None)
            return numbers | {name_key(name): number for number, name in enumerate(lacking, len(names))}
        unmet = [name for name in self._needed if name_key(name) not in numbers]
        if unmet or len(lacking) == len(self._classes):
            raise BoxgraftError(
                f"{legend.files[0]} numbers this set's classes ({some(list(names.values()))}), and lacks "
                f"{some(unmet or lacking)}: add the names there, or write somewhere else"
            )
        return numbers

    def _is_plain(self, legend: Legend) -> bool:
        listing = self._out / LISTING
        if legend.files != (listing,) or listing.is_symlink():
            return False
        return dict(enumerate(map(str.strip, parsing.text(listing).rstrip().split("\n")))) == legend.names

    def _grow(self, names: Sequence[str], *, new: bool) -> None:
        if self._growth or not names:
            return
        if new and numbers_under(self._out):
            raise BoxgraftError(
                f"{self._out} holds YOLO labels, and no names for their numbers were found: "
                f"put a {LISTING} or a data.yaml beside them, or write somewhere else"
            )
        listing = Output(self._out / LISTING, overwrite=not new)
        old = b"" if new else listing.path.read_bytes()
        ending = b"\r\n" if b"\r\n" in old else b"\n"
        lines = [*filter(None, [old.rstrip()]), *(name.encode() for name in names)]
        self._growth = listing, b"".join(line + ending for line in lines)


def _legend(folder: Path, out: Path) -> Legend | None:
    """Names above `out` count too if it is part of a layout, or if it holds labels that they must be for."""
    layouts = [level for level in (out, *out.parents[:2]) if is_label_folder(level.name)]
    legend = find_legend(folder, layouts[-1] if layouts else out)
    if legend is None and any(not lists_names(file) for file in out.glob("*.txt")) and numbers_under(out):
        return find_legend(folder, out.parent)
    return legend
