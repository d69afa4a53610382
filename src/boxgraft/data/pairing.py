"""Giving each record its image, and each image one record."""

import base64
import os
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from PIL import Image

from boxgraft.data import splits
from boxgraft.data.check import Check
from boxgraft.data.formats import parsing
from boxgraft.data.formats.base import Reader
from boxgraft.data.images import from_bytes
from boxgraft.data.paths import fold, stem_of
from boxgraft.data.record import Record
from boxgraft.data.summary import Finding
from boxgraft.errors import BoxgraftError


class Pair(NamedTuple):
    file: Path
    record: Record
    image: Path | Image.Image
    place: str
    """How messages refer to these labels."""


def split_of(reader: Reader, file: Path) -> str:
    """The split in a label file's path. `train_01.xml` is named after its image, which may show a train."""
    parts = reader.tree.parts(file)
    return splits.named_in(parts[:-1] if reader.per_image else parts)


def paired(reader: Reader, files: Sequence[Path], check: Check) -> Iterator[Pair]:
    """Each record of these files with its image. Those that have none are noted."""
    for file in files:
        shown, split = reader.tree.show(file), split_of(reader, file)
        with parsing.blaming(file):
            for record in reader.read(file):
                try:
                    image: Path | Image.Image = reader.tree.find(
                        file, record.references, record.split or split
                    )
                except LookupError as error:
                    if not record.embedded:
                        check.note(Finding.MISSING, f"{shown}: {error}")
                        continue
                    image = from_bytes(base64.b64decode(record.embedded), f"{file}, imageData")
                record.embedded = None
                yield Pair(
                    file, record, image, shown if reader.per_image else f"{shown}, {record.references[0]}"
                )


def one_for_each_image(reader: Reader, pairs: list[Pair], check: Check) -> list[Pair]:
    """Join or refuse the records that came to one image."""
    kept: dict[Path, Pair] = {}
    # A file named after the image comes before one that only mentions it, perhaps by a stale name.
    for pair in sorted(pairs, key=lambda pair: not _named_after_image(pair)):
        first = kept.setdefault(pair.image if isinstance(pair.image, Path) else pair.file, pair)
        if first is pair or (first.record.boxes, first.record.size) == (pair.record.boxes, pair.record.size):
            continue
        if reader.per_image and _named_after_image(first) and not _named_after_image(pair):
            check.note(Finding.MISSING, f"{pair.place}: the image that it names has labels of its own")
        elif _statement(first) == _statement(pair):
            first.record.boxes += pair.record.boxes
            first.record.findings += pair.record.findings
        else:
            raise BoxgraftError(
                f"{pair.image} is labelled differently by {first.place} and by {pair.place}:"
                " give the path of the labels to read, or remove the others"
            )
    chosen = {id(pair) for pair in kept.values()}
    return [pair for pair in pairs if id(pair) in chosen]


def _named_after_image(pair: Pair) -> bool:
    return isinstance(pair.image, Path) and stem_of(pair.file.stem) == stem_of(pair.image.name)


def _statement(pair: Pair) -> tuple[object, ...]:
    """What two entries share if they are one file listing one image twice."""
    return pair.file, fold(os.path.normpath(pair.record.references[0].replace("\\", "/"))), pair.record.size
