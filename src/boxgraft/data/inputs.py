"""The pictures to detect in: files, folders and the frames of videos, one at a time."""

import os
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from os import PathLike
from pathlib import Path

from PIL import Image

from boxgraft.data import video
from boxgraft.data.images import SUFFIXES
from boxgraft.data.paths import absolute, fold, walk
from boxgraft.data.photos import skim
from boxgraft.errors import BoxgraftError


@dataclass(frozen=True, eq=False)
class Frame:
    """One upright RGB picture of the input."""

    image: Image.Image
    path: Path
    """The image or video file, as the user would spell it."""
    number: int | None = None
    """In a video, counted from 0."""
    seconds: float | None = None


class Inputs:
    """Images, videos, and folders of either. The files are listed at once, and decoded as they are asked for.

    A file that can't be read raises a `BoxgraftError`, or, given `on_error`, is passed to it and skipped.
    `every` takes each so-manyth frame of a video. Folders in `exclude`, such as one that an earlier run drew
    into, are not entered from above.
    """

    def __init__(
        self,
        paths: str | PathLike[str] | Iterable[str | PathLike[str]],
        *,
        on_error: Callable[[BoxgraftError], object] | None = None,
        every: int = 1,
        exclude: Iterable[str | PathLike[str]] = (),
    ) -> None:
        if every < 1:
            raise BoxgraftError(f"the step between frames must be at least 1, not {every}")
        self._on_error, self._every = on_error or _raise, every
        several = [paths] if isinstance(paths, str | PathLike) else paths
        given = [Path(os.path.expanduser(path)) for path in several]  # noqa: PTH111
        skipped = [absolute(folder) for folder in exclude]
        self.files = list(
            {
                absolute(file): file for path in given for file in _files(path, skipped, self._on_error)
            }.values()
        )
        if not self.files:
            raise BoxgraftError(f"no images or videos in {', '.join(map(str, given)) or 'the input'}")
        folders = [absolute(path if os.path.isdir(path) else path.parent) for path in given]  # noqa: PTH112
        same_drive = len({folder.anchor for folder in folders}) == 1
        self._root = Path(os.path.commonpath(folders)) if same_drive else None

    @property
    def total(self) -> int | None:
        """How many pictures there are, unless some are in videos."""
        return None if any(map(video.is_video, self.files)) else len(self.files)

    def __iter__(self) -> Iterator[Frame]:
        for file in self.files:
            try:
                if video.is_video(file):
                    for number, seconds, image in video.frames(file, self._every):
                        yield Frame(image, file, number, seconds)
                else:
                    yield Frame(skim(file), file)
            except BoxgraftError as error:
                self._on_error(error)

    def name(self, file: Path) -> Path:
        """A file's path below the folder that all inputs share, and so its place in any output folder."""
        file = absolute(file)
        return file.relative_to(self._root) if self._root else Path(file.drive.strip(":\\"), *file.parts[1:])

    def stem(self, file: Path) -> Path:
        """Its name without the suffix, unless that is all that tells `a.jpg` from `a.png`."""
        name = self.name(file)
        return name if self._stems[fold(str(name.with_suffix("")))] > 1 else name.with_suffix("")

    def protect(self, output: Path) -> None:
        """Refuse an output that is one of the inputs, under whatever name or link."""
        if _identity(output) in self._identities:
            raise BoxgraftError(
                f"{output} is one of the inputs, and would be overwritten: write somewhere else"
            )

    @cached_property
    def _stems(self) -> Counter[str]:
        return Counter(fold(str(self.name(file).with_suffix(""))) for file in self.files)

    @cached_property
    def _identities(self) -> set[tuple[int, int] | None]:
        return set(map(_identity, self.files)) - {None}


def _raise(error: BoxgraftError) -> None:
    raise error


def _files(path: Path, skipped: list[Path], on_error: Callable[[BoxgraftError], object]) -> Iterator[Path]:
    if not os.path.isdir(path):  # noqa: PTH112
        yield path  # Whatever is wrong with it is reported in its turn.
        return
    inner = [folder for folder in skipped if absolute(path) in folder.parents]
    for file in walk(path, on_error):
        wanted = file.suffix.lower() in SUFFIXES or video.is_video(file)
        if wanted and not any(absolute(file).is_relative_to(folder) for folder in inner):
            yield file


def _identity(path: Path) -> tuple[int, int] | None:
    try:
        status = path.stat()
    except OSError:
        return None
    return status.st_dev, status.st_ino
