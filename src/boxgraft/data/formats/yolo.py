"""YOLO text: a row for each box, in fractions of the image, with names and splits kept in other files."""

import os
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from boxgraft.data import limits, splits
from boxgraft.data.formats import parsing, shapes
from boxgraft.data.formats.base import Reader
from boxgraft.data.paths import absolute, fold, own_part, stem_of
from boxgraft.data.record import Box, Record
from boxgraft.data.tree import Tree
from boxgraft.errors import BoxgraftError

_FORM = "expected `class x_centre y_centre width height`, split by spaces, in fractions of the image (0 to 1)"
_NAME_LISTS = ("classes.txt", "_darknet.labels", "labels.txt", "classes.names", "obj.names")


@dataclass(frozen=True)
class _Legend:
    """What data.yaml, or a plain list of names, says about the label files near it."""

    file: Path
    names: dict[int, str]
    keypoints: bool = False
    splits: dict[str, list[str]] = field(default_factory=dict)


class Yolo(Reader):
    name = "yolo"
    suffixes = (".txt",)
    per_image = True

    def __init__(self, tree: Tree, config: Path | None = None) -> None:
        super().__init__(tree)
        self._legends: dict[Path, _Legend | None] = {}
        self._config = _from_yaml(config) if config else None
        if config and not self._config:
            raise BoxgraftError(f"{config}: expected a YOLO data.yaml, but it has no `names`")

    @staticmethod
    def recognises(file: Path, glimpse: bytes) -> bool:
        return bool(re.match(rb"(?:#[^\n]*+\s++)*+[^\s,;]++(?:[ \t,;]++-?[\d.][\d.eE+-]*+){4}", glimpse))

    @staticmethod
    def accompanies(file: Path) -> bool:
        return file.name in _NAME_LISTS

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
        stated = (
            dict(legend.splits) if legend and (self._config or legend.file.parent == self.tree.root) else {}
        )
        for name in ("train", "val", "valid", "test"):  # Darknet's lists, which need no data.yaml.
            if (self.tree.root / f"{name}.txt").is_file() and self.tree.root / f"{name}.txt" not in files:
                stated.setdefault(splits.canonical(name), [f"{name}.txt"])
        places = {file: _place([*self.tree.parts(file)[:-1], file.stem]) for file in files}
        listed = {
            split: [file for entry in entries for file in self._members(entry, places)]
            for split, entries in stated.items()
        }
        return {split: members for split, members in listed.items() if members}

    def _members(self, entry: str, places: dict[Path, tuple[str, ...]]) -> list[Path]:
        """The label files of a folder or a list of images. Only the end of a stated path is trusted."""
        parts = entry.replace("\\", "/").split("/")
        if not entry.endswith(".txt"):
            wanted = _place(parts)
            for tail in (wanted[start:] for start in range(len(wanted))):
                if members := [file for file, place in places.items() if place[:-1][: len(tail)] == tail]:
                    return members
            return []
        lists = (self.tree.root.joinpath(*parts[start:]) for start in range(len(parts)))
        by_place = {place: file for file, place in places.items()}
        members = []
        for line in next((parsing.lines(one) for one in lists if os.path.isfile(one)), []):  # noqa: PTH113
            wanted = _place([*line.replace("\\", "/").split("/")[:-1], stem_of(line)])
            members += [by_place[wanted[n:]] for n in range(len(wanted)) if wanted[n:] in by_place][:1]
        return members

    def _required_legend(self, file: Path) -> _Legend:
        if legend := self._config or self._legend(file.parent):
            return legend
        raise BoxgraftError(
            f"{file}: YOLO labels number their classes, and no names were found;"
            " put a classes.txt with one name a line, or a data.yaml, beside the labels"
        )

    def _legend(self, folder: Path) -> _Legend | None:
        """The nearest names at or above a folder. Above the root, only through the layout's own folders."""
        if folder not in self._legends:
            legend = _legend_in(folder)
            within = self.tree.parts(folder) or not own_part(folder.name) or splits.plain(folder.name)
            self._legends[folder] = legend or (
                self._legend(folder.parent) if within and folder.name else None
            )
        return self._legends[folder]


def _place(parts: Sequence[str]) -> tuple[str, ...]:
    """What an image's path and its label's path have in common."""
    return tuple(fold(part) for part in parts if fold(part) not in ("", ".", "..", "images", "labels"))


def _names_classes(file: Path) -> bool:
    """Other tools' YAML files may lie here too, and their faults are not the set's."""
    with parsing.blaming(file), file.open("rb") as stream:
        return bool(re.search(rb"\bnames['\"]?\s*:", stream.read(limits.YAML_BYTES)))


def _legend_in(folder: Path) -> _Legend | None:
    legends = [
        legend
        for file in sorted(folder.glob("[!.]*.y*ml"))
        if _names_classes(file) and (legend := _from_yaml(file))
    ]
    lists = [folder / name for name in _NAME_LISTS if (folder / name).is_file()] or sorted(
        folder.glob("[!.]*.names")
    )
    legends += [_Legend(file, _from_list(file)) for file in lists]
    for other in legends[1:]:
        if any(legends[0].names.get(number, name) != name for number, name in other.names.items()):
            raise BoxgraftError(
                f"{legends[0].file} and {other.file.name} number the classes differently;"
                " remove one, or give the path of the YAML file to use"
            )
    return legends[0] if legends else None


def home_of(config: Path) -> Path:
    """The folder that a data.yaml describes. Its `path` is often stale, so its own place comes first."""
    content = parsing.yaml(config)
    stated = content.get("path") if isinstance(content, dict) else None
    if isinstance(stated, str) and not Tree(config.parent).images and os.path.isdir(config.parent / stated):  # noqa: PTH112
        return absolute(config.parent / stated)
    return config.parent


def _from_list(file: Path) -> dict[int, str]:
    names = dict(enumerate(parsing.lines(file)))
    numbered = {number: re.fullmatch(rf"{number}(?::\s*|\s+)(.+)", line) for number, line in names.items()}
    return (
        {number: match[1] for number, match in numbered.items() if match} if all(numbered.values()) else names
    )


def _from_yaml(file: Path) -> _Legend | None:
    with parsing.blaming(file):
        content = parsing.yaml(file)
        if not isinstance(content, dict) or "names" not in content:
            return None
        names = content["names"]
        if isinstance(names, list):
            names = {str(number): name for number, name in enumerate(names)}
        if not isinstance(names, dict) or not all(
            k.isdecimal() and isinstance(v, str) for k, v in names.items()
        ):
            raise ValueError("`names` must be a list of names, or map 0, 1, 2... to names")
        if content.get("nc") not in (None, "", str(len(names))):  # A lost comma would shift every name.
            raise ValueError(f"`nc` does not match the {len(names)} names")
        stated = {}
        for key, value in content.items():
            if key in ("train", "val", "valid", "validation", "test"):
                entries = value if isinstance(value, list) else [value]
                stated[splits.canonical(key)] = list(dict.fromkeys(e for e in entries if isinstance(e, str)))
        return _Legend(file, {int(key): name for key, name in names.items()}, "kpt_shape" in content, stated)


def _add(record: Record, row: list[str], legend: _Legend) -> None:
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
    if not label.is_integer() or (name := legend.names.get(int(label))) is None:
        raise ValueError(
            f"class {row[0]} is not among the {len(legend.names)} in {legend.file}, counted from 0"
        )
    if len(values) == 4:
        x, y, width, height = values
        record.boxes.append(Box(name, (x - width / 2, y - height / 2, x + width / 2, y + height / 2)))
    else:
        record.add_bounds(name, shapes.outline(values[::2], values[1::2]))
