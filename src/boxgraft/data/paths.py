"""Listing folders and comparing names, the same way on every system."""

import os
import re
import unicodedata
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

from boxgraft.data.images import SUFFIXES
from boxgraft.errors import BoxgraftError

_WORD = r"(?<![a-z])(?:{})s?(?![a-z])"
_LABELS = re.compile(_WORD.format("label|labeltxt|annfile|annotation|annot|ann|xml|json|txt"), re.IGNORECASE)
_IMAGES = re.compile(_WORD.format("image|jpegimage|img|photo|picture|pic"), re.IGNORECASE)
_LITTER = (".", "__MACOSX", "@eaDir", "~$", "lost+found")


def walk(
    folder: Path, on_error: Callable[[BoxgraftError], object], _above: frozenset[Path] = frozenset()
) -> Iterator[Path]:
    """The files under a folder, in order, without hidden ones. Links are followed unless they loop."""
    if (real := folder.resolve()) in _above:
        return
    for entry in entries(folder, on_error):
        if entry.is_dir():
            yield from walk(folder / entry.name, on_error, _above | {real})
        else:
            yield folder / entry.name


def entries(folder: Path, on_error: Callable[[BoxgraftError], object]) -> list[os.DirEntry[str]]:
    try:
        with os.scandir(folder) as listing:
            shown = [entry for entry in listing if not is_litter(entry.name)]
        # A pipe would block its reader. A broken link stays, so that someone reports it.
        real = [entry for entry in shown if entry.is_file() or entry.is_dir() or entry.is_symlink()]
    except OSError as error:
        on_error(BoxgraftError(f"{folder}: can't list the folder: {error.strerror}"))
        return []
    return sorted(real, key=lambda entry: entry.name)


def is_litter(name: str) -> bool:
    return name.startswith(_LITTER)


def ignore(error: BoxgraftError) -> None:
    """For `on_error`, where a folder that can't be listed simply holds nothing."""


def lookup(folder: Path, parts: Iterable[str]) -> Path | None:
    """What lies at this path below a folder, in whichever case its names are written."""
    for part in parts:
        if not os.path.exists(folder / part):  # noqa: PTH110, as `Path.exists` raises on a long name.
            alike = [entry.name for entry in entries(folder, ignore) if fold(entry.name) == fold(part)]
            if not alike:
                return None
            part = alike[0]
        folder /= part
    return folder


def absolute(path: str | os.PathLike[str]) -> Path:
    """Without `~` or `..`, but with its links, since a set's layout is the one that the user sees."""
    return Path(os.path.abspath(os.path.expanduser(path)))  # noqa: PTH100, PTH111


def is_image_folder(name: str) -> bool:
    return bool(_IMAGES.search(name))


def is_label_folder(name: str) -> bool:
    return bool(_LABELS.search(name))


def own_part(name: str) -> str:
    """A folder's name without the words that every set uses: `monday` for `Monday_labels`."""
    return fold(_LABELS.sub("", _IMAGES.sub("", name))).strip(" _-")


def fold(name: str) -> str:
    """A file's name as the most forgiving file system compares it."""
    return unicodedata.normalize("NFC", name).casefold()


def stem_of(reference: str) -> str:
    """The folded name of an image without its folders or its suffix. A dot alone makes no suffix."""
    name = fold(reference.replace("\\", "/").rpartition("/")[2])
    stem, dot, suffix = name.rpartition(".")
    return stem if dot + suffix in SUFFIXES else name
