"""YOLO text: a row for each box, in fractions of the image, with names and splits kept in other files."""

import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from boxgraft.data import splits
from boxgraft.data.formats import parsing, shapes
from boxgraft.data.formats.base import Reader
from boxgraft.data.formats.legend import Legend, find_legend, from_yaml, lists_names
from boxgraft.data.paths import absolute, fold, lookup, stem_of
from boxgraft.data.record import Box, Record
from boxgraft.data.tree import Tree
from boxgraft.errors import BoxgraftError

_FORM = "expected `class x_centre y_centre width height`, split by spaces, in fractions of the image (0 to 1)"


class Yolo(Reader):
    name = "yolo"
    suffixes = (".txt",)
    per_image = True

    def __init__(self, tree: Tree, config: Path | None = None) -> None:
        super().__init__(tree)
        self._legends: dict[Path, Legend | None] = {}
        self._config = from_yaml(config) if config else None
        if config and not self._config:
            raise BoxgraftError(f"{config}: expected a YOLO data.yaml, but it has no `names`")

    @staticmethod
    def recognises(file: Path, glimpse: bytes) -> bool:
        return bool(re.match(rb"(?:#[^\n]*+\s++)*+[^\s,;]++(?:[ \t,;]++-?[\d.][\d.eE+-]*+){4}", glimpse))

    @staticmethod
    def accompanies(file: Path) -> bool:
        return lists_names(file)

    def read(self, file: Path) -> Iterator[Record]:
        record = Record(file, [file.stem], fractions=True)
        for number, line in enumerate(parsing.text(file).split("\n"), 1):
            if row := line.partition("#")[0].split():
                try:
                    _add(record, row, self._required_legend(file))
                except ValueError as error:
                    raise BoxgraftError(f"{file}, line {number}: {error}") from None
        yield record

    def listed_splits(self, files: Sequence[Path]) -> dict[str, list[Path]]:
        legend = self._config or self._legend(self.tree.root)
        stated = dict(legend.splits) if legend else {}
        for name in ("train", "val", "valid", "test"):  # Darknet's lists, which need no data.yaml.
            if (listing := lookup(self.tree.root, [f"{name}.txt"])) and listing not in files:
                stated.setdefault(splits.canonical(name), [listing.name])
        places = {file: _place([*self.tree.parts(file)[:-1], file.stem]) for file in files}
        listed = {
            split: [file for entry in entries for file in self._members(entry, places)]
            for split, entries in stated.items()
        }
        return {split: members for split, members in listed.items() if members}

    def _members(self, entry: str, places: dict[Path, tuple[str, ...]]) -> list[Path]:
        """The label files of a folder or a list of images. Only the end of a stated path is trusted."""
        parts = entry.replace("\\", "/").split("/")
        if not entry.lower().endswith(".txt"):
            wanted = _place(parts)
            for tail in (wanted[start:] for start in range(len(wanted))):
                if members := [file for file, place in places.items() if place[:-1][: len(tail)] == tail]:
                    return members
            return []
        lists = (lookup(self.tree.root, parts[start:]) for start in range(len(parts)))
        by_place = {place: file for file, place in places.items()}
        members = []
        for line in next((parsing.lines(one) for one in lists if one and one.is_file()), []):
            wanted = _place([*line.replace("\\", "/").split("/")[:-1], stem_of(line)])
            members += [by_place[wanted[n:]] for n in range(len(wanted)) if wanted[n:] in by_place][:1]
        return members

    def _required_legend(self, file: Path) -> Legend:
        if legend := self._config or self._legend(file.parent):
            return legend
        raise BoxgraftError(
            f"{file}: YOLO labels number their classes, and no names were found;"
            " put a classes.txt with one name a line, or a data.yaml, beside the labels"
        )

    def _legend(self, folder: Path) -> Legend | None:
        if folder not in self._legends:
            self._legends[folder] = find_legend(folder, self.tree.root)
        return self._legends[folder]


def _place(parts: Sequence[str]) -> tuple[str, ...]:
    """What an image's path and its label's path have in common."""
    return tuple(fold(part) for part in parts if fold(part) not in ("", ".", "..", "images", "labels"))


def home_of(config: Path) -> Path:
    """The folder that a data.yaml describes. Its `path` is often stale, so its own place comes first."""
    content = parsing.yaml(config)
    stated = content.get("path") if isinstance(content, dict) else None
    if isinstance(stated, str) and not Tree(config.parent).images:
        home = lookup(config.parent, Path(stated.replace("\\", "/")).parts)
        if home and home.is_dir():
            return absolute(home)
    return config.parent


def _add(record: Record, row: list[str], legend: Legend) -> None:
    try:
        label, *values = map(float, row[:5] if legend.keypoints else row)
    except ValueError:
        raise ValueError(f"found {' '.join(row)[:60]!r}; {_FORM}") from None
    if len(values) == 5:  # A detector's confidence, or a tracker's id.
        values.pop()
    if len(values) < 4 or len(values) % 2:
        raise ValueError(f"found {len(row)} values; {_FORM}")
    if not (min(values) >= -0.5 and max(values) <= 1.5):
        raise ValueError(f"found {max(values, key=abs):g}, which looks like pixels; {_FORM}")
    name = legend.name(label)
    if len(values) == 4:
        x, y, width, height = values
        record.boxes.append(Box(name, (x - width / 2, y - height / 2, x + width / 2, y + height / 2)))
    else:
        record.add_bounds(name, shapes.outline(values[::2], values[1::2]))
