"""The files of a set, and which image a label file means."""

import os
import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import cached_property, lru_cache
from itertools import islice
from pathlib import Path

from boxgraft.data import limits, splits
from boxgraft.data.images import SUFFIXES
from boxgraft.errors import BoxgraftError

_LABELS = re.compile(r"label|annot|^anns?$|^(xml|json|txt)s?$", re.IGNORECASE)
_IMAGES = re.compile(r"image|^imgs?$|^photos$", re.IGNORECASE)
_LITTER = (".", "__MACOSX", "@eaDir", "~$")


def walk(folder: Path, _above: frozenset[Path] = frozenset()) -> Iterator[Path]:
    """The files under a folder, in order, without hidden ones. Links are followed unless they loop."""
    if (real := folder.resolve()) in _above:
        return
    try:
        with os.scandir(folder) as listing:
            entries = sorted(
                # A pipe would block its reader. A broken link stays, so that someone reports it.
                (entry.name, entry.is_dir())
                for entry in listing
                if not entry.name.startswith(_LITTER)
                and (entry.is_file() or entry.is_dir() or entry.is_symlink())
            )
    except OSError as error:
        raise BoxgraftError(f"{folder}: can't list the folder: {error.strerror}") from error
    for name, is_folder in entries:
        if is_folder:
            yield from walk(folder / name, _above | {real})
        else:
            yield folder / name


def absolute(path: str | os.PathLike[str]) -> Path:
    """Without `~` or `..`, but with its links, since a set's layout is the one that the user sees."""
    return Path(os.path.abspath(os.path.expanduser(path)))  # noqa: PTH100, PTH111


def is_label_folder(folder: Path) -> bool:
    return bool(_LABELS.search(folder.name))


def fold(name: str) -> str:
    """A file's name as the most forgiving file system compares it."""
    return unicodedata.normalize("NFC", name).casefold()


def stem_of(reference: str) -> str:
    """The folded name of an image without its folders or its suffix. A dot alone makes no suffix."""
    name = fold(reference.replace("\\", "/").rpartition("/")[2])
    stem, dot, suffix = name.rpartition(".")
    return stem if dot + suffix in SUFFIXES else name


class Tree:
    """The files under `root`. Where that is a folder of labels alone, images are sought beside it too."""

    def __init__(self, root: Path) -> None:
        self.root = root

    @cached_property
    def files(self) -> list[Path]:
        files = list(islice(walk(self.root), limits.FILES + 1))
        if len(files) > limits.FILES:
            raise BoxgraftError(f"{self.root} holds more than the limit of {limits.FILES:,} files")
        return files

    @cached_property
    def images(self) -> list[Path]:
        return [file for file in self.files if file.suffix.lower() in SUFFIXES]

    def parts(self, path: Path) -> tuple[str, ...]:
        """The parts of a path below the root, or none if it lies elsewhere."""
        depth = len(self.root.parts)
        return path.parts[depth:] if path.parts[:depth] == self.root.parts else ()

    def show(self, path: Path) -> str:
        return "/".join(self.parts(path)) or str(path)

    def has_image(self, stem: str) -> bool:
        return stem_of(stem) in self._home._by_stem

    def find(self, label: Path, references: Sequence[str], split: str = "") -> Path:
        """The image that a label file means. A `LookupError` says what was tried."""
        references = [reference.replace("\\", "/") for reference in references if reference]
        for reference in references:
            # `os.path`, because `Path.is_file` raises on a name that is too long.
            if not reference.startswith("/") and os.path.isfile(beside := label.parent / reference):  # noqa: PTH113
                if beside.suffix.lower() in SUFFIXES or stem_of(reference) not in self._home._by_stem:
                    return Path(os.path.normpath(beside))
            if found := self._home._search(label, reference, references, split):
                return found
        for reference in references:
            if Path(reference).is_absolute() and os.path.isfile(reference):  # noqa: PTH113
                return Path(reference)
        tried = " and ".join(map(repr, dict.fromkeys(references))) or "an image with no name"
        raise LookupError(f"looked for {tried} beside the labels and under {self._home.root}")

    @cached_property
    def _home(self) -> "Tree":
        """The tree that holds the images."""
        if not self.images:
            for folder in (self.root, self.root.parent):
                if is_label_folder(folder):
                    return Tree(folder.parent)
        return self

    @cached_property
    def _by_stem(self) -> dict[str, list[Path]]:
        index = defaultdict(list)
        for image in self.images:
            index[stem_of(image.name)].append(image)
        return dict(index)

    @cached_property
    def _folders(self) -> set[frozenset[str]]:
        return {_marks(self.parts(image)[:-1]) for image in self.images}

    def _search(self, label: Path, reference: str, references: Sequence[str], split: str) -> Path | None:
        """Among images of this stem, the one whose folders mirror the label's and the reference's."""
        folders = (*self.parts(label)[:-1], *([split] if split else []))
        marks = _marks(folders)
        stated = [fold(one).split("/")[::-1] for one in references]

        def rank(image: Path) -> tuple[int, ...]:
            parts = self.parts(image)
            own = _marks(parts[:-1])
            tail = max(len(os.path.commonprefix([one, [*map(fold, parts[::-1])]])) for one in stated)
            usual = any(map(_IMAGES.search, parts[:-1]))  # Not the masks, which share the images' stems.
            return len(marks & own), tail, image.parent == label.parent, usual, -len(own - marks)

        ranked = sorted(
            ((rank(image), image) for image in self._by_stem.get(stem_of(reference), [])), reverse=True
        )
        if not ranked:
            return None
        best, image = ranked[0]
        # With `a/1.jpg` gone, the labels of `a` must not fall to `b/1.jpg`.
        for wanted in (marks, _marks(tuple(reference.split("/")[-2:-1]))):
            shared = len(wanted & _marks(self.parts(image)[:-1]))
            if shared < len(wanted) and any(len(wanted & other) > shared for other in self._folders):
                return None
        if len(ranked) > 1 and ranked[1][0] == best:
            raise BoxgraftError(
                f"{label}: {reference!r} could be {self.show(ranked[1][1])} or {self.show(image)};"
                " move one of them away, or keep labels beside their images"
            )
        return image


@lru_cache(maxsize=4096)
def _marks(folders: tuple[str, ...]) -> frozenset[str]:
    """What tells these folders from others: their names, less those that every set uses, and their split."""
    names = {
        splits.canonical(fold(name)) for name in folders if not (_LABELS.search(name) or _IMAGES.search(name))
    }
    return frozenset(names | {splits.named_in(folders)}) - {""}
