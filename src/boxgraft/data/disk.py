"""Reading a set from disk: its label files, its split, and what that leaves out."""

import os
from collections.abc import Iterator, Sequence
from os import PathLike
from pathlib import Path

from boxgraft.data import splits
from boxgraft.data.check import Check
from boxgraft.data.dataset import Dataset
from boxgraft.data.formats import parsing
from boxgraft.data.formats.base import Reader
from boxgraft.data.pairing import Pair, one_for_each_image, paired, split_of
from boxgraft.data.paths import absolute, stem_of
from boxgraft.data.recognition import find_labels
from boxgraft.data.summary import Finding, Summary
from boxgraft.errors import BoxgraftError


def from_disk(
    data: str | PathLike[str], asked: str | None, format: str | None, prefer: Sequence[str]
) -> Dataset:
    if not os.fspath(data):
        raise BoxgraftError("the path to the data is empty")
    path, check = absolute(data), Check()
    with parsing.blaming(os.fspath(data)):
        path.stat()
        reader, files, others = find_labels(path, format)
        by_file = splits.grouped(files, lambda file: split_of(reader, file), reader.listed_splits(files))

    if len(by_file) > 1:  # Then the other splits' files need not be read.
        present, split = list(by_file), splits.choose(by_file, asked, prefer, path)
        pairs = read = list(paired(reader, by_file[split] if split else files, check))
        strays = [reader.tree.show(file) for file in by_file.get("", [])]
        unread = files if split else []
    else:
        read = list(paired(reader, files, check))
        [whole] = by_file
        groups = splits.grouped(range(len(read)), lambda n: _split_within(reader, read[n], whole))
        present, split = list(groups), splits.choose(groups, asked, prefer, path) if read else None
        pairs = [read[n] for n in groups[split]] if split else read
        strays, unread = [read[n].place for n in groups.get("", [])], []

    for pair in one_for_each_image(reader, pairs, check):
        check.add(pair.record, pair.image, pair.place)
    check.note(Finding.UNLABELLED, *_unlabelled(reader, pairs, read, unread))
    check.note(Finding.NO_SPLIT, *(strays if split else []))
    check.note(Finding.UNRECOGNISED, *map(reader.tree.show, others))
    check.note(Finding.UNREADABLE, *reader.tree.closed)

    dataset = check.dataset(
        Summary(format=reader.name, split=split, splits=tuple(sorted(filter(None, present))))
    )
    if not dataset:
        raise BoxgraftError(
            f"{data}: no usable images; {'; '.join(dataset.summary.notes(1)) or 'none is labelled'}"
        )
    return dataset


def _split_within(reader: Reader, pair: Pair, whole: str) -> str:
    """One file may label several splits, and say so or keep their images in a folder each."""
    folders = reader.tree.home.parts(pair.image)[:-1] if isinstance(pair.image, Path) else ()
    return pair.record.split or whole or splits.named_in(folders)


def _unlabelled(reader: Reader, pairs: list[Pair], read: list[Pair], unread: list[Path]) -> Iterator[str]:
    """The images that lie among the labelled ones, and that no label file can be speaking for."""
    home = reader.tree.home
    folders = {pair.image.parent for pair in pairs if isinstance(pair.image, Path)}
    mentioned = {pair.image for pair in read if isinstance(pair.image, Path)}
    stems = {stem_of(file.stem) for file in unread}
    for image in home.images:
        if image.parent in folders and image not in mentioned:
            shared = unread and not splits.named_in(home.parts(image)[:-1])
            if not shared or (reader.per_image and stem_of(image.name) not in stems):
                yield home.show(image)
