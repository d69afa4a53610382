"""Reading a set from disk: its label files, its split, and what that leaves out."""

import os
from collections.abc import Iterator, Sequence
from functools import cache
from os import PathLike
from pathlib import Path

from boxgraft.data import archives, splits
from boxgraft.data.check import Check
from boxgraft.data.dataset import Dataset
from boxgraft.data.fitting import refit
from boxgraft.data.formats import parsing
from boxgraft.data.formats.base import Reader
from boxgraft.data.pairing import Pair, one_for_each_image, paired, split_of
from boxgraft.data.paths import absolute, is_image_folder, stem_of
from boxgraft.data.recognition import Labels, find_labels, is_config, why_none
from boxgraft.data.summary import Finding, Summary
from boxgraft.errors import BoxgraftError


def from_disk(
    data: str | PathLike[str], asked: str | None, format: str | None, prefer: Sequence[str]
) -> Dataset:
    if not os.fspath(data):
        raise BoxgraftError("the path to the data is empty")
    path = absolute(data)
    with parsing.blaming(os.fspath(data)):
        path.stat()
        labels = None if archives.is_zip(path) else find_labels(path, format)
        zips = [path] if labels is None else archives.zips_in(path) if path.is_dir() else []
        if labels and (labels.files or not zips):
            return _read(labels, path, asked, prefer)

        root, places = archives.unpacked(zips)
        try:
            return _read(find_labels(root, format, beside=zips[0].parent), root, asked, prefer)
        except BoxgraftError as error:  # The user knows the zip, not the temporary folder.
            message = str(error)
            for file, place in places.items():
                message = message.replace(str(place), str(file))
            raise BoxgraftError(message.replace(str(place.parent), str(path))) from error


def _read(labels: Labels, path: Path, asked: str | None, prefer: Sequence[str]) -> Dataset:
    reader, files, others = labels
    whole_set = path.is_dir() or is_config(path)
    if not files:
        raise BoxgraftError(
            f"{path}: no labels found; {why_none(reader.tree.files if whole_set else [path])}"
        )
    check = Check()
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

    reader.finish([pair.record for pair in read], unread)
    refit(reader, read)
    for pair in one_for_each_image(reader, pairs, check):
        check.add(pair.record, pair.image, pair.place)
    check.count_lone_crowds()
    check.note(Finding.UNLABELLED, *_unlabelled(reader, pairs, read, unread))
    check.note(Finding.NO_SPLIT, *(strays if split else []))
    check.note(Finding.UNRECOGNISED, *map(reader.tree.show, others))
    check.note(Finding.UNREADABLE, *reader.tree.closed)

    summary = Summary(format=reader.name, split=split, splits=tuple(sorted(filter(None, present))))
    background = _background(reader, pairs, split) if reader.omits_empty and whole_set else []
    dataset = check.dataset(summary, {reader.tree.home.show(image): image for image in background})
    if not dataset:
        reasons = dataset.summary.notes(1) or ["none is labelled"]
        reasons += [f"unpack {one.name} if it holds them" for one in archives.zips_in(reader.tree.root)[:1]]
        raise BoxgraftError(f"{path}: no usable images; {'; '.join(reasons)}")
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


def _background(reader: Reader, pairs: list[Pair], split: str | None) -> list[Path]:
    """The images with no label file that belong to this split."""
    home = reader.tree.home

    @cache
    def branch(folder: Path) -> Path:
        """The folders below `images` or `images/val` count as one. Any other may hold drawn copies."""
        parts = home.parts(folder)
        named = [n for n, part in enumerate(parts, 1) if is_image_folder(part) or splits.plain(part)]
        together = home is reader.tree and any(map(is_image_folder, parts))
        return home.root.joinpath(*parts[: named[-1]]) if together else folder

    labelled = {pair.image for pair in pairs if isinstance(pair.image, Path)}
    if not (images := [image for image in home.images if image not in labelled]):
        return []
    if split:
        listed = reader.listed_splits(home.images)
        groups = splits.grouped(home.images, lambda image: splits.named_in(home.parts(image)[:-1]), listed)
        images = [image for image in groups.get(split, []) if image not in labelled]
    branches = {branch(image.parent) for image in labelled}
    twins = {(image.parent, stem_of(image.name)) for image in labelled}
    return [i for i in images if branch(i.parent) in branches and (i.parent, stem_of(i.name)) not in twins]
