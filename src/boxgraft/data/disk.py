"""Reading a set from disk: its format, its split, and an image for each record."""

import os
from collections import defaultdict
from collections.abc import Sequence
from os import PathLike
from pathlib import Path

from boxgraft.data import splits
from boxgraft.data.check import Check
from boxgraft.data.dataset import Dataset
from boxgraft.data.formats import FORMATS, parsing
from boxgraft.data.formats.base import Reader
from boxgraft.data.formats.yolo import Yolo
from boxgraft.data.recognition import recognise
from boxgraft.data.record import Record
from boxgraft.data.summary import Finding, Summary
from boxgraft.data.tree import Tree, stem_of
from boxgraft.errors import BoxgraftError


def from_disk(
    data: str | PathLike[str], asked: str | None, format: str | None, prefer: Sequence[str]
) -> Dataset:
    path = Path(os.path.abspath(os.path.expanduser(data)))  # noqa: PTH100, PTH111
    with parsing.blaming(data):
        path.stat()
    check = Check()
    reader, files = _labels(path, format, check)
    tree = reader.tree

    by_split = _file_splits(reader, files)
    split = splits.choose(by_split, asked, prefer, path) if by_split else None
    chosen = by_split[split] if split else files
    if split:
        for file in sorted(set(files).difference(*by_split.values())):
            check.note(Finding.NO_SPLIT, tree.show(file))

    pairs = _paired(reader, chosen, check)
    present = set(by_split)
    if not by_split:  # One file may label several splits.
        named = {
            image: record.split or splits.named_in(tree.parts(image)[:-1]) for image, record in pairs.items()
        }
        present = set(named.values()) - {""}
        split = splits.choose(present, asked, prefer, path)
    for image, record in pairs.items():
        place = tree.show(record.file) + ("" if reader.per_image else f", {image.name}")
        if by_split or not split or named[image] == split:
            check.add(record, image, place)
        elif not named[image]:
            check.note(Finding.NO_SPLIT, place)

    if chosen:
        unread = {stem_of(file.stem) for file in set(files) - set(chosen)}
        folders = {image.parent for image in pairs}
        for image in tree.images:
            if image.parent in folders and image not in pairs and stem_of(image.name) not in unread:
                check.note(Finding.UNLABELLED, tree.show(image))
    dataset = check.dataset(Summary(format=reader.name, split=split, splits=tuple(sorted(present))))
    if not dataset:
        raise BoxgraftError(f"{data}: no usable images; {'; '.join(dataset.summary.notes(1))}")
    return dataset


def _labels(path: Path, format: str | None, check: Check) -> tuple[Reader, list[Path]]:
    config = path if path.suffix.lower() in (".yaml", ".yml") else None
    tree = Tree(path if path.is_dir() else path.parent)
    kind, files, others = recognise(
        tree.files if path.is_dir() or config else [path], tree, "yolo" if config else format
    )
    if not files:
        raise BoxgraftError(f"{path}: no labels found in any of the formats {', '.join(FORMATS)}")
    for file in others:
        check.note(Finding.UNRECOGNISED, tree.show(file))
    return Yolo(tree, config) if config else kind(tree), files


def _named(reader: Reader, file: Path) -> str:
    """The split in a label file's path. `train_01.xml` is named after its image, which may show a train."""
    parts = reader.tree.parts(file)
    return splits.named_in(parts[:-1] if reader.per_image else parts)


def _file_splits(reader: Reader, files: Sequence[Path]) -> dict[str, list[Path]]:
    named = defaultdict(list)
    for file in files:
        if split := _named(reader, file):
            named[split].append(file)
    return named | {split: sorted(set(own)) for split, own in reader.listed_splits(files).items()}


def _paired(reader: Reader, files: Sequence[Path], check: Check) -> dict[Path, Record]:
    pairs: dict[Path, Record] = {}
    for file in files:
        with parsing.blaming(file):
            records = list(reader.read(file))
        for record in records:
            try:
                pairs[reader.tree.find(file, record.references, record.split or _named(reader, file))] = (
                    record
                )
            except LookupError as error:
                check.note(Finding.MISSING, f"{reader.tree.show(file)}: {error}")
    return pairs
