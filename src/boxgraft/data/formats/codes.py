"""Labels that give a class as a number or as an Open Images code, and the files that hold the names."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path

from boxgraft.data import limits
from boxgraft.data.formats import parsing
from boxgraft.data.formats.legend import find_legend, numbered
from boxgraft.data.images import SUFFIXES
from boxgraft.data.names import name_key
from boxgraft.data.paths import entries, fold, ignore, is_label_folder, lookup
from boxgraft.data.record import Record
from boxgraft.data.summary import Finding
from boxgraft.data.tree import Tree

_CODE = re.compile(r"/[mg]/\w+|\d{1,9}(\.0+)?")


def may_name_classes(file: Path) -> bool:
    return bool(re.fullmatch(r".*(class|label|categor|name|species).*\.[ct]sv", fold(file.name)))


def give_names(records: Sequence[Record], tree: Tree) -> None:
    """Where a folder's classes are all codes, put in their names. If no file has any, the codes serve."""
    by_file = defaultdict(list)
    for record in records:
        by_file[record.file].append(record)
    by_folder = defaultdict(list)
    for file in filter(None, by_file):
        by_folder[file.parent].append(file)
    for files in by_folder.values():
        with parsing.blaming(files[0]):
            _give_names([record for file in files for record in by_file[file]], files, tree)


def _give_names(records: list[Record], files: list[Path], tree: Tree) -> None:
    stated = {box.name for record in records for box in record.boxes}
    if not (stated and all(map(_CODE.fullmatch, stated))):
        return
    codes = {one: one if one.startswith("/") else str(int(float(one))) for one in stated}
    names: dict[str, tuple[str, Path]] = {}
    sources = [(source, own) for source, own in _sources(files, tree, set(codes.values())) if own]
    for source, own in sources:
        if stated <= set(own.values()):  # The classes are digits, and these are their names.
            return
        for code in own.keys() & codes.values():
            name, first = names.setdefault(code, (own[code], source))
            if name_key(name) != name_key(own[code]):
                raise ValueError(f"class {code} is {name!r} in {first} and {own[code]!r} in {source}")
    if not sources:
        next(record for record in records if record.boxes).findings.append(Finding.CODES)
        return
    if missing := sorted(set(codes.values()) - names.keys()):
        raise ValueError(f"class {missing[0]} has no name in {sources[0][0]}")
    for record in records:
        record.boxes = [box._replace(name=names[codes[box.name]][0]) for box in record.boxes]


def _sources(files: list[Path], tree: Tree, codes: set[str]) -> Iterator[tuple[Path, dict[str, str]]]:
    folders, labels = [folder := files[0].parent], set(files)
    if folder != tree.root or is_label_folder(folder.name):
        folders += [folder.parent, *filter(None, [lookup(folder.parent, ["metadata"])])]
    numbers = {int(code) for code in codes if code.isdecimal()}
    if legend := find_legend(folder, tree.root, numbers) if numbers else None:
        yield legend.files[0], {str(number): name for number, name in legend.names.items()}
    for other in (one / entry.name for one in folders for entry in entries(one, ignore)):
        if other in labels or (legend and other in legend.files) or not other.is_file():
            continue
        with parsing.blaming(other):
            if numbers and fold(other.name) == "readme.md":
                yield other, _from_card(other)
            elif may_name_classes(other) and other.stat().st_size <= limits.TEXT_BYTES:
                yield other, _from_table(other)


def _from_table(file: Path) -> dict[str, str]:
    """Rows of a code and a name, in either order. Nothing if the table is of another kind."""
    names: dict[str, str] = {}
    if found := parsing.header(table := parsing.text(file), lambda cells: len(cells) > 1):
        for _, row in parsing.cells(table, found.delimiter, found.line - 1):
            cells = [cell.strip() for cell in row if cell.strip()]
            if len(cells) > 2 and not cells[0].startswith("/"):
                continue
            *rest, code = sorted(cells[:2], key=lambda cell: bool(_CODE.fullmatch(cell)))
            if not rest or not _CODE.fullmatch(code) or parsing.is_number(name := rest[0]):
                continue
            if names.setdefault(code, name) != name or Path(name).suffix.lower() in SUFFIXES:
                return {}
    return names


def _from_card(file: Path) -> dict[str, str]:
    """A Hugging Face data set's card may begin with YAML that lists the names of a `class_label`."""
    front = re.match(r"---\n(.*?)\n---", parsing.text(file)[: limits.YAML_BYTES], re.DOTALL)
    if not front or "class_label" not in front[1]:
        return {}
    waiting, seen, lists = [parsing.yaml_in(front[1])], set(), []
    while waiting:
        if isinstance(node := waiting.pop(), dict | list) and id(node) not in seen:
            seen.add(id(node))
            waiting += node.values() if isinstance(node, dict) else node
            if isinstance(node, dict) and isinstance(label := node.get("class_label"), dict):
                lists.append(numbered(label.get("names"), "names"))
    if any(names != lists[0] for names in lists):
        return {}  # Several fields have names, and nothing says which is the class.
    return {str(number): name for names in lists[:1] for number, name in names.items()}
