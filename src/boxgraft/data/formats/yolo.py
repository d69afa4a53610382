"""YOLO text: a row for each box, in fractions of the image, with names and splits kept in other files."""

import re
from collections.abc import Iterator, Sequence
from functools import cached_property
from pathlib import Path

from boxgraft.data import readings, splits
from boxgraft.data.formats import columns, parsing, yolo_rows
from boxgraft.data.formats.base import Reader
from boxgraft.data.formats.dota import Dota
from boxgraft.data.formats.legend import Legend, find_legend, from_yaml, lists_names, numbers_in
from boxgraft.data.paths import absolute, fold, lookup, stem_of
from boxgraft.data.record import Box, Record
from boxgraft.data.summary import Finding
from boxgraft.data.tree import Tree
from boxgraft.errors import BoxgraftError

_FORMS = {"cxcywh": 0, "xyxy": readings.UNLAWFUL, "xywh": readings.UNLAWFUL}


class Yolo(Reader):
    name = "yolo"
    suffixes = (".txt",)
    per_image = omits_empty = True
    known_readings = (*_FORMS, *columns.YOLO)

    def __init__(
        self, tree: Tree, files: Sequence[Path] = (), reading: str = "", config: Path | None = None
    ) -> None:
        super().__init__(tree, files, reading)
        self._legends: dict[Path, Legend | None] = {}
        self._seen: dict[Path, list[Legend]] = {}
        self._config = from_yaml(config) if config else None
        if config and not self._config:
            raise BoxgraftError(f"{config}: expected a YOLO data.yaml, but it has no `names`")

    @staticmethod
    def recognises(file: Path, glimpse: bytes) -> bool:
        row = re.match(rb"(?:#[^\n]*+\s++)*+-?[\d.][\d.eE+-]*+(?:[ \t,;]++-?[\d.][\d.eE+-]*+){4}", glimpse)
        return bool(row) and not Dota.recognises(file, glimpse)

    @staticmethod
    def accompanies(file: Path) -> bool:
        return lists_names(file)

    def read(self, file: Path) -> Iterator[Record]:
        record = Record(file, [file.stem], fractions=True, forms=_FORMS)
        if rows := list(yolo_rows.rows(file)):
            legend = self._required_legend(file, *rows[0])
            wide = {} if legend.keypoints or all(len(row) <= 5 for _, row in rows) else self._wide[file]
            record.forms = None if wide else _FORMS
        for number, row in rows:
            try:
                if number in wide:
                    label, (corners, turn, outlined) = float(row[0]), wide[number]
                    record.findings += [Finding.BOUNDED] * outlined
                else:
                    label, *values = yolo_rows.numbers(row[:5] if legend.keypoints else row)
                    corners, turn = readings.corners("cxcywh", *values[:4]), 0
                record.boxes.append(Box(legend.name(label), corners, False, False, turn))
            except ValueError as error:
                raise BoxgraftError(f"{file}, line {number}: {error}") from None
        yield record

    @cached_property
    def _wide(self) -> dict[Path, dict[int, yolo_rows.Shape]]:
        return yolo_rows.wide_shapes(self.files, self.reading)

    def listed_splits(self, files: Sequence[Path]) -> dict[str, list[Path]]:
        legend = self._config or self._legend(self.tree.root)
        stated = dict(legend.splits) if legend else {}
        for name in ("train", "val", "valid", "test"):  # Darknet's lists, which need no data.yaml.
            if (listing := lookup(self.tree.root, [f"{name}.txt"])) and listing not in self.files:
                stated.setdefault(splits.canonical(name), [listing.name])
        if not stated:
            return {}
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

    def finish(self, read: Sequence[Record], unread: Sequence[Path]) -> None:
        """Labels that count from 1 fit a list that counts from 0, until some split has the last class."""
        firsts = {legend.names.get(0) for legend in (self._config, *self._legends.values()) if legend}
        if any(box.name in firsts for record in read for box in record.boxes):
            return
        for file in unread:
            if (numbers := numbers_in(file)) and (legend := self._config or self._legend(file.parent)):
                with parsing.blaming(file):
                    legend.name(max(numbers))

    def _required_legend(self, file: Path, line: int, row: list[str]) -> Legend:
        if legend := self._config or self._legend(file.parent):
            return legend
        with parsing.on_line(file, line):  # Names would not help a file in another format.
            yolo_rows.numbers(row)
        raise BoxgraftError(
            f"{file}: YOLO labels number their classes, and no names were found;"
            " put a classes.txt with one name a line, or a data.yaml, beside the labels"
        )

    def _legend(self, folder: Path) -> Legend | None:
        if folder not in self._legends:
            self._legends[folder] = find_legend(folder, self.tree.root, seen=self._seen)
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
