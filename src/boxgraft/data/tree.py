"""The files of a set, and which image a label file means."""

import os
import re
from collections import defaultdict
from collections.abc import Callable, Sequence
from functools import cached_property, lru_cache
from itertools import chain, islice, takewhile
from pathlib import Path
from urllib.parse import unquote

from boxgraft.data import limits, splits
from boxgraft.data.images import SUFFIXES
from boxgraft.data.paths import (
    absolute,
    entries,
    fold,
    is_image_folder,
    is_label_folder,
    own_part,
    stem_of,
    walk,
)
from boxgraft.errors import BoxgraftError

_UPLOADED = re.compile(r"^[0-9a-f]{8}(?:-|__)")
"""What Label Studio puts before the name of an uploaded file, in every format that it exports."""


class Tree:
    """The files under `root`, or under just those of its entries that `wanted` accepts."""

    def __init__(
        self, root: Path, wanted: Callable[[Path], bool] = lambda entry: True, beside: Path | None = None
    ) -> None:
        """`beside` is the folder of the zip that `root` was unpacked from."""
        self.root, self._wanted, self._beside = root, wanted, beside
        self.closed: list[str] = []
        """Why some folders could not be listed."""

    @cached_property
    def files(self) -> list[Path]:
        def note(error: BoxgraftError) -> None:
            self.closed.append(str(error))

        top = (self.root / entry.name for entry in entries(self.root, note))
        above = frozenset({self.root.resolve()})
        below = (
            walk(entry, note, above) if entry.is_dir() else [entry] for entry in top if self._wanted(entry)
        )
        files = list(islice(chain.from_iterable(below), limits.FILES + 1))
        if len(files) > limits.FILES:
            raise BoxgraftError(f"{self.root} holds more than the limit of {limits.FILES:,} files")
        return files

    @cached_property
    def images(self) -> list[Path]:
        return [file for file in self.files if file.suffix.lower() in SUFFIXES]

    @cached_property
    def home(self) -> Tree:
        """The tree that holds the images: this one, or for a folder of labels alone, the layout around it."""

        if self._beside:
            labels = self._beside / "labels"
        elif is_label_folder(self.root.name):
            labels = self.root
        elif is_label_folder(self.root.parent.name) and not own_part(
            self.root.parent.name
        ):  # As in `labels/train`.
            labels = self.root.parent
        else:
            return self

        def holds_images(entry: Path) -> bool:  # Any other folder there may be another project's.
            name = own_part(entry.name)
            mirrors = is_image_folder(entry.name) and name in ("", own_part(labels.name))
            return mirrors or bool(splits.plain(name)) or entry.suffix.lower() in SUFFIXES

        return self if self.images else Tree(labels.parent, holds_images)

    def parts(self, path: Path) -> tuple[str, ...]:
        """The parts of a path below the root, or none if it lies elsewhere."""
        depth = len(self.root.parts)
        return path.parts[depth:] if path.parts[:depth] == self.root.parts else ()

    def show(self, path: Path) -> str:
        return "/".join(self.parts(path)) or str(path)

    def has_image(self, stem: str) -> bool:
        return bool(self.home._named(stem))

    def find(self, label: Path, references: Sequence[str], split: str = "") -> Path:
        """The image that a label file means. A `LookupError` says what was tried."""
        references = [_as_path(reference) for reference in references if reference]
        for reference in references:
            exact = not reference.startswith("/") and stem_of(reference) != fold(reference.rpartition("/")[2])
            if exact and _is_file(beside := label.parent / reference):
                return _without_dots(beside)
            if found := self.home._search(label, reference, references, split):
                return found
        # Only now, because a copied set's absolute paths lead to the original, which may have changed.
        for reference in references:
            if _is_file(label.parent / reference) and label.parent / reference != label:
                return _without_dots(label.parent / reference)
        tried = " and ".join(repr(one[-200:]) for one in dict.fromkeys(references)) or "an image with no name"
        raise LookupError(f"looked for {tried} beside the labels and under {self.home.root}")

    @cached_property
    def _by_stem(self) -> dict[str, list[Path]]:
        index = defaultdict(list)
        for image in self.images:
            index[stem_of(image.name)].append(image)
        return dict(index)

    @cached_property
    def _by_upload(self) -> dict[str, list[Path]]:
        index: dict[str, list[Path]] = defaultdict(list)
        for stem, images in self._by_stem.items():
            index[_as_uploaded(stem)] += images
        return dict(index)

    @cached_property
    def _folders(self) -> set[frozenset[str]]:
        return {_marks(self.parts(image)[:-1]) for image in self.images}

    def _named(self, reference: str) -> list[Path]:
        stem = stem_of(reference)
        if stem not in self._by_stem and _UPLOADED.match(stem):
            return self._by_upload.get(_as_uploaded(_UPLOADED.sub("", stem)), [])
        return self._by_stem.get(stem, [])

    def _search(self, label: Path, reference: str, references: Sequence[str], split: str) -> Path | None:
        """Among images of this stem, the one whose folders mirror the label's and the reference's."""
        folders = self.parts(label)[:-1]
        marks = _marks((*folders, split))

        def rank(image: Path) -> tuple[int, ...]:
            parts = self.parts(image)
            own = _marks(parts[:-1])
            tail = max(_shared_tail(one.split("/"), parts) for one in references)
            usual = any(map(is_image_folder, parts[:-1]))  # Not the masks, which share the images' stems.
            return len(marks & own), tail, image.parent == label.parent, usual, -len(own - marks)

        if not (images := self._named(reference)):
            return None
        image, *rivals = sorted(images, key=rank, reverse=True) if len(images) > 1 else images
        # With `a/1.jpg` gone, the labels of `a` must not fall to `b/1.jpg`.
        own = _marks(self.parts(image)[:-1])
        for wanted in (marks, _marks(tuple(reference.split("/")[-2:-1]))):
            if not wanted <= own and any(len(wanted & other) > len(wanted & own) for other in self._folders):
                return None
        if (
            not own >= marks
            and len({splits.named_in(folders), splits.named_in(self.parts(image)[:-1])} - {""}) > 1
        ):
            return None
        if rivals and rank(rivals[0]) == rank(image):
            raise BoxgraftError(
                f"{label}: {reference!r} could be {self.show(image)} or {self.show(rivals[0])};"
                " move one of them away, or keep labels beside their images"
            )
        return image


def _as_path(reference: str) -> str:
    """The path in a Windows path or a URL. Nothing is ever fetched."""
    if re.match(r"\w{2,}://|/data/(upload|local-files)/", reference):
        address, _, query = reference.partition("?")
        return "/" + unquote(query.removeprefix("d=") if query.startswith("d=") else address).replace(
            "\\", "/"
        ).lstrip("/")
    return reference.replace("\\", "/")


def _as_uploaded(stem: str) -> str:
    """A name as Label Studio's server stores it."""
    return re.sub(r"[^-\w.]", "", unquote(stem).replace(" ", "_"))


def _is_file(path: Path) -> bool:
    return os.path.isfile(path)  # noqa: PTH113, as `Path.is_file` raises on a name that is too long.


def _without_dots(path: Path) -> Path:
    """Behind a link, `..` does not simply undo the step before it."""
    if ".." not in path.parts:
        return path
    plain = absolute(path)
    return plain if _is_file(plain) and plain.samefile(path) else path.resolve()


def _shared_tail(one: Sequence[str], other: Sequence[str]) -> int:
    steps = zip(map(fold, reversed(one)), map(fold, reversed(other)), strict=False)
    return len(list(takewhile(lambda step: step[0] == step[1], steps)))


@lru_cache(maxsize=4096)
def _marks(folders: tuple[str, ...]) -> frozenset[str]:
    """What tells these folders from others: their names, less those that every set uses, and their split."""
    names = {splits.canonical(own_part(name)) for name in folders}
    return frozenset(names | {splits.named_in(folders)}) - {""}
