"""What a set's class numbers mean, by all the files of names that speak for its labels."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from functools import cache, partial
from itertools import combinations
from pathlib import Path

import msgspec

from boxgraft.data import limits, splits
from boxgraft.data.formats import parsing
from boxgraft.data.names import name_key
from boxgraft.data.paths import entries, fold, ignore, is_label_folder, lookup, own_part, walk
from boxgraft.errors import BoxgraftError

Names = dict[int, str]

_LISTS = re.compile(
    r"(classes|labels|names|class|class_?names|class_?list|label_?list)\.txt"
    r"|_?darknet\.labels|.*\.names|classes\.csv"
)
_DARKNETS_OWN = ("coco.names", "voc.names", "openimages.names", "9k.names")
_NO_NAME = re.compile(
    r"|#\s.*|_+(background|ignore)_+|(classes|names|class_?names?):?|\w*id[,;]\w*name", re.IGNORECASE
)
_NUMBERED = (
    re.compile(r"(?P<number>\d{1,9})(?:\s*[:,;=)]\s*|\.?\s+(?:-\s+)?)(?P<name>.+)"),
    re.compile(r"(?P<name>.*?[^\s:,;=])[\s:,;=]{1,20}(?P<number>\d{1,9})"),
)
_ROW = re.compile(r"^[ \t]*(\d{1,9})(?:\.0*(?:e\+00)?)?(?:[ \t]+[-\d.][-+\d.eE]*){4}", re.MULTILINE)


@dataclass(frozen=True)
class Legend:
    files: tuple[Path, ...]
    """Those that state the names, the nearest to the labels first."""
    names: Names
    keypoints: bool = False
    """Whether a data.yaml says that keypoints follow each box."""
    splits: dict[str, list[str]] = field(default_factory=dict)
    """The folders or lists that a data.yaml gives for each split, if it lies in the folder asked about."""

    def name(self, number: float) -> str:
        if (name := self.names.get(number)) is not None:  # type: ignore[call-overload]
            return name
        first = min(self.names, default=0)
        hint = "; add its name, or if the labels count from 1, write each name after its number, as `1 cat`"
        raise ValueError(
            f"class {number:g} is not among the {len(self.names)} in {self.files[0]}, counted from {first}"
            + hint * (number == len(self.names) and not first)
        )


def find_legend(
    folder: Path,
    root: Path | None = None,
    used: set[int] | None = None,
    seen: dict[Path, list[Legend]] | None = None,
) -> Legend | None:
    """The names of the class numbers in the labels of `folder`, which need not exist yet.

    Names are sought there and above: up to `root`, and beyond it only through a layout's own folders, as
    from `labels/train`. They must all agree. Where a list can be numbered in several ways, the numbers
    that are `used` decide, by default those of the YOLO files below the list.
    `seen` spares a caller with many folders reading those above them again.
    """
    legends: list[Legend] = []
    seen = {} if seen is None else seen
    for level in (folder, *folder.parents):
        if level not in seen:
            numbers = cache(partial(numbers_under, level)) if used is None else used.copy
            seen[level] = [one for at in (level, *_images_beside(level)) for one in _legends_in(at, numbers)]
        legends += seen[level]
        inside = root is not None and root in level.parents
        if not (inside or not own_part(level.name) or splits.plain(level.name)):
            break
    for one, other in combinations(legends, 2):
        if (number := _first_difference(one.names, other.names)) is not None:
            raise BoxgraftError(
                f"{one.files[0]} and {other.files[0]} number the classes differently: {number} is"
                f" {one.names[number]!r:.60} or {other.names[number]!r:.60};"
                " remove the wrong one, or give the path of the YAML file to use"
            )
    if not legends:
        return None
    return Legend(
        tuple(file for legend in legends for file in legend.files),
        {number: name for legend in reversed(legends) for number, name in legend.names.items()},
        any(legend.keypoints for legend in legends),
        next((one.splits for one in legends if one.splits and one.files[0].parent == folder), {}),
    )


def lists_names(file: Path) -> bool:
    """Whether a file is called as the lists of names are."""
    return bool(_LISTS.fullmatch(fold(file.name))) or fold(file.name) == "notes.json"


def numbers_in(file: Path) -> set[int]:
    """The class numbers that a YOLO file uses."""
    return set(map(int, _ROW.findall(_start(file, limits.TEXT_BYTES))))


def numbers_under(folder: Path) -> set[int]:
    files = (file for file in walk(folder, ignore) if file.suffix.lower() == ".txt" and not lists_names(file))
    return {number for file in files for number in numbers_in(file)}


def from_yaml(file: Path) -> Legend | None:
    with parsing.blaming(file):
        content = parsing.yaml(file)
        if not isinstance(content, dict) or "names" not in content:
            return None
        names = numbered(content["names"], "names")
        if content.get("nc") not in (None, "", str(len(names))):  # A lost comma would shift every name.
            raise ValueError(f"`nc` does not match the {len(names)} names")
        stated = {}
        for key, value in content.items():
            if key in ("train", "val", "valid", "validation", "test"):
                places = value if isinstance(value, list) else [value]
                stated[splits.canonical(key)] = list(dict.fromkeys(p for p in places if isinstance(p, str)))
        return Legend((file,), names, "kpt_shape" in content, stated)


def numbered(names: object, key: str) -> Names:
    """The names in a list, or in a mapping from numbers that are written as text."""
    if isinstance(names, list):
        names = {str(number): name for number, name in enumerate(names)}
    if not isinstance(names, dict) or not all(k.isdecimal() and isinstance(v, str) for k, v in names.items()):
        raise ValueError(f"`{key}` must be a list of names, or map 0, 1, 2... to names")
    return {int(number): name for number, name in names.items()}


def _images_beside(folder: Path) -> list[Path]:
    """`images/train` for `labels/train`. A labelling tool leaves its list there when the labels are moved."""
    for labels in (folder, folder.parent):
        if is_label_folder(labels.name) and not own_part(labels.name):
            images = lookup(labels.parent, ("images", *folder.relative_to(labels).parts))
            return [images] if images else []
    return []


def _legends_in(folder: Path, used: Callable[[], set[int]]) -> list[Legend]:
    names = [entry.name for entry in entries(folder, ignore) if not entry.is_dir()]
    configs = [folder / name for name in names if name.lower().endswith((".yaml", ".yml"))]
    # Other tools' YAML files may lie here too, and their faults are not the set's.
    legends = [from_yaml(file) for file in configs if re.search(r"\bnames['\"]?\s*:", _start(file))]
    lists = [folder / name for name in names if _LISTS.fullmatch(name.lower())]
    lists = [file for file in lists if not _ROW.match(_start(file))]  # The labels of `names.jpg`.
    lists = [file for file in lists if fold(file.name) not in _DARKNETS_OWN] or lists
    notes = next((_from_notes(folder / name) for name in names if name.lower() == "notes.json"), None)
    for file in lists:
        legend = Legend((file,), _from_list(file, used))
        # Label Studio lists its names in an order of its own, and keeps their numbers in its notes.
        same = notes and sorted(map(name_key, legend.names.values())) == sorted(
            map(name_key, notes.names.values())
        )
        legends.append(replace(notes, files=(file,)) if notes and same else legend)
    return [legend for legend in (notes, *legends) if legend]


def _start(file: Path, count: int = limits.YAML_BYTES) -> str:
    with parsing.blaming(file), file.open(encoding="utf-8-sig", errors="replace") as stream:
        return stream.read(count)


class _Category(msgspec.Struct):
    id: int
    name: str | int


class _Notes(msgspec.Struct):
    categories: list[_Category]


def _from_notes(file: Path) -> Legend | None:
    if not re.search(r'"categories"\s*:', _start(file)):
        return None
    names: Names = {}
    with parsing.blaming(file):
        for category in parsing.json(file, _Notes).categories:
            if names.setdefault(category.id, str(category.name)) != str(category.name):
                raise ValueError(f"two categories have the id {category.id}")
    return Legend((file,), names)


def _from_list(file: Path, used: Callable[[], set[int]]) -> Names:
    with parsing.blaming(file):
        first, *others = _numberings([line.strip() for line in parsing.text(file).rstrip().split("\n")])
    if all(other == first for other in others):
        return first
    fitting = [names for names in (first, *others) if used() <= names.keys()] or [first]
    for other in fitting[1:]:
        number = min((n for n in used() if other[n] != fitting[0][n]), default=None)
        if number is not None:
            raise BoxgraftError(
                f"{file} can be numbered in two ways, so that class {number} is {fitting[0][number]!r:.60} or"
                f" {other[number]!r:.60}: list nothing but the names, one a line, starting with class 0"
            )
    return fitting[0]


def _numberings(lines: list[str]) -> Iterator[Names]:
    """Each way in which the lines of a list may give numbers to names, the likeliest first."""
    names = [line for line in lines if not _NO_NAME.fullmatch(line)]
    if len(names) > limits.CLASSES:
        raise ValueError(f"it lists {len(names):,} classes, and the limit is {limits.CLASSES:,}")
    for pattern in _NUMBERED:
        matches = [pattern.fullmatch(line[: 2 * limits.NAME_LENGTH]) for line in names]
        stated = {int(match["number"]): match["name"] for match in matches if match}
        if names and len(set(stated.values())) == len(names):  # `1 euro` and `2 euro` are names.
            if 0 in stated:
                yield stated
                return
            # From 1, the numbers may be a person's count of the lines. Others may be part of the names.
            yield dict(enumerate(stated.values() if list(stated) == [*range(1, len(names) + 1)] else names))
            yield stated
            return
    yield dict(enumerate(names))
    if any(lines[1::2]) or not all(lines[::2]):  # Not just double spacing.
        yield {number: line for number, line in enumerate(lines) if not _NO_NAME.fullmatch(line)}


def _first_difference(one: Names, other: Names) -> int | None:
    return min((n for n in one.keys() & other.keys() if name_key(one[n]) != name_key(other[n])), default=None)
