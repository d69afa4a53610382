"""Telling from the files which format a set is in, and which of them are its labels."""

import os
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from boxgraft.data.formats import FORMATS, READERS, parsing, yolo
from boxgraft.data.formats.base import Reader
from boxgraft.data.formats.dota import Dota
from boxgraft.data.formats.kitti import Kitti
from boxgraft.data.images import SUFFIXES
from boxgraft.data.paths import fold, lookup
from boxgraft.data.tree import Tree
from boxgraft.errors import BoxgraftError

_GLIMPSE = 2**16
LABEL_SUFFIXES = {suffix for reader in READERS.values() for suffix in reader.suffixes}
_ARCHIVES = (".zip", ".tar", ".gz", ".tgz", ".7z", ".rar")
_LABELS_OF = {"images": "labels", "jpegimages": "Annotations"}


class Labels(NamedTuple):
    reader: Reader
    files: list[Path]
    others: list[Path]
    """Files that could have been labels in this format, but are not."""


def find_labels(path: Path, format: str | None, beside: Path | None = None) -> Labels:
    """The labels that a folder, a label file or a data.yaml stands for. There may be none."""
    name, _, reading = format.partition(":") if format else (None, "", "")
    if name is not None and name not in READERS:
        raise BoxgraftError(f"unknown label format {name!r}: the formats are {', '.join(FORMATS)}")
    if path.is_dir():
        tree = Tree(path, beside=beside)
        labels = _recognise(tree.files, tree, name, reading)
        return find_labels(mirror, format) if not labels.files and (mirror := _mirror(path)) else labels
    if is_config(path):
        tree = Tree(yolo.home_of(path))
        # Roboflow gives a data.yaml to its sets in DOTA's format too.
        labels = _recognise(
            [file for file in tree.files if file.suffix.lower() == ".txt"], tree, name, reading
        )
        if isinstance(labels.reader, yolo.Yolo):
            return labels._replace(reader=yolo.Yolo(tree, labels.files, reading, path))
        return labels
    if name and path.is_file():
        return Labels(READERS[name](Tree(path.parent), [path], reading), [path], [])
    return _recognise([path] if path.is_file() else [], Tree(path.parent), name, reading)


def is_config(path: Path) -> bool:
    return path.suffix.lower() in (".yaml", ".yml")


def may_be_data(file: Path) -> bool:
    """Whether a file is called as labelled data would be."""
    return is_config(file) or file.suffix.lower() in (*LABEL_SUFFIXES, *_ARCHIVES)


def _recognise(files: Sequence[Path], tree: Tree, format: str | None, reading: str) -> Labels:
    readers = [READERS[format]] if format else list(READERS.values())
    candidates = [file for file in files if file.suffix.lower() in LABEL_SUFFIXES]
    claims = defaultdict(set)
    for file in candidates:
        if possible := [reader for reader in readers if file.suffix.lower() in reader.suffixes]:
            glimpse = _glimpse(file)
            for reader in possible:
                if reader.recognises(file, glimpse):
                    claims[reader].add(file)
    # A table of figures in a .txt file does not make a YOLO set.
    if len(claims) > 1 and not any(tree.has_image(file.stem) for file in claims.get(yolo.Yolo, ())):
        claims.pop(yolo.Yolo, None)
    # Among KITTI or DOTA files, one whose first class is a number looks like YOLO.
    rivals = {file.parent for reader, own in claims.items() if reader in (Kitti, Dota) for file in own}
    if rivals and {file.parent for file in claims.get(yolo.Yolo, ())} <= rivals:
        claims.pop(yolo.Yolo, None)
    if len(claims) > 1:
        found = " and ".join(f"{reader.name} ({tree.show(min(own))})" for reader, own in claims.items())
        flags = " or ".join(f"--format {reader.name}" for reader in claims)
        raise BoxgraftError(f"{tree.root} holds labels in more than one format, {found}: pass {flags}")

    # An empty file shows no format, and YOLO is the one in which it means something.
    reader = next(iter(claims), READERS[format or "yolo"])
    own = claims[reader]
    folders, names = {file.parent for file in own}, {file.name for file in own}
    suffixes = {file.suffix.lower() for file in own} or reader.suffixes
    labels, others = [], []
    for file in candidates:
        if file in own:
            labels.append(file)
        elif file.suffix.lower() in suffixes and not reader.accompanies(file):
            # A damaged label file must be read and reported, not passed over as if its images had none.
            named_so = tree.has_image(file.stem) if reader.per_image else file.name in names
            if named_so and (not reader.per_image or file.parent in folders or not own or not _glimpse(file)):
                labels.append(file)
            elif named_so or file.suffix.lower() != ".txt":
                others.append(file)
    if format and not labels:  # Then the reader will say what is wrong with them.
        labels, others = others, []
    return Labels(reader(tree, labels, reading), labels, others)


def _glimpse(file: Path) -> bytes:
    """Both ends of a file, since a large image or list may come before the keys that tell its format."""
    with parsing.blaming(file), file.open("rb") as stream:
        head = stream.read(_GLIMPSE)
        stream.seek(max(len(head), stream.seek(0, os.SEEK_END) - _GLIMPSE))
        return (head + stream.read()).removeprefix(b"\xef\xbb\xbf").lstrip()


def _mirror(folder: Path) -> Path | None:
    """`labels/train` for `images/train`, and the like."""
    for images in (folder, folder.parent):
        if name := _LABELS_OF.get(fold(images.name)):
            labels = lookup(images.parent, (name, *folder.relative_to(images).parts))
            return labels if labels and labels.is_dir() else None
    return None


def why_none(files: Sequence[Path]) -> str:
    """The likeliest reason why these files are no labelled set."""
    formats = f"the formats are {', '.join(FORMATS)}"
    for file in sorted(files, key=lambda file: file.suffix.lower() == ".txt"):
        if file.suffix.lower() in LABEL_SUFFIXES and file.is_file():
            if b"\0" in _glimpse(file):
                return f"{file.name} is not UTF-8 text; save it as UTF-8"
            if file.suffix.lower() != ".txt":
                return f"{file.name} was not recognised; {formats}, and --format tells what is amiss"
    if archives := [file for file in files if file.suffix.lower() in _ARCHIVES]:
        return f"unpack {archives[0].name} first"
    if any(file.suffix.lower() in SUFFIXES for file in files):
        return f"images need their boxes in label files, in the same folder or below it; {formats}"
    return formats
