"""Telling from the files which format a set is in, and which of them are its labels."""

import os
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

from boxgraft.data.formats import READERS, parsing
from boxgraft.data.formats.base import Reader
from boxgraft.data.tree import Tree
from boxgraft.errors import BoxgraftError

_GLIMPSE = 2**16
_SUFFIXES = {suffix for reader in READERS.values() for suffix in reader.suffixes}


def recognise(
    files: Sequence[Path], tree: Tree, format: str | None
) -> tuple[type[Reader], list[Path], list[Path]]:
    """The reader for these files, its label files, and the files that could have been labels but are not."""
    if format is not None and format not in READERS:
        raise BoxgraftError(f"unknown label format {format!r}: the formats are {', '.join(READERS)}")
    readers = [READERS[format]] if format else list(READERS.values())
    candidates = [file for file in files if file.suffix.lower() in _SUFFIXES]
    claims = defaultdict(set)
    for file in candidates:
        if possible := [reader for reader in readers if file.suffix.lower() in reader.suffixes]:
            glimpse = _glimpse(file)
            for reader in possible:
                if reader.recognises(file, glimpse):
                    claims[reader].add(file)
    if len(claims) > 1:
        found = " and ".join(f"{reader.name} ({tree.show(min(own))})" for reader, own in claims.items())
        flags = " or ".join(f"--format {reader.name}" for reader in claims)
        raise BoxgraftError(f"{tree.root} holds labels in more than one format, {found}: pass {flags}")

    # An empty file shows no format, and YOLO is the one in which it means something.
    reader = next(iter(claims), READERS[format or "yolo"])
    own = claims[reader]
    folders = {file.parent for file in own}
    labels, others = [], []
    for file in candidates:
        if file.suffix.lower() not in reader.suffixes:
            continue
        # A damaged label file must be read and reported, not passed over as if its image had none.
        named_so = reader.per_image and tree.has_image(file.stem)
        if file in own or (named_so and (file.parent in folders or not own or not file.stat().st_size)):
            labels.append(file)
        elif named_so or file.suffix.lower() != ".txt":
            others.append(file)
    if format and not labels:
        return reader, others, []  # The reader will say what is wrong with them.
    return reader, labels, others


def _glimpse(file: Path) -> bytes:
    """Both ends of a file, since a large image or list may come before the keys that tell its format."""
    with parsing.blaming(file), file.open("rb") as stream:
        head = stream.read(_GLIMPSE)
        stream.seek(max(len(head), stream.seek(0, os.SEEK_END) - _GLIMPSE))
        return (head + stream.read()).removeprefix(b"\xef\xbb\xbf").lstrip()
