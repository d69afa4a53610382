"""The pictures to detect in: files, folders, and the frames of videos and cameras, one at a time."""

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
from boxgraft.data.live import Live, is_live
from boxgraft.data.paths import absolute, fold, walk
from boxgraft.data.photos import skim
from boxgraft.errors import BoxgraftError

Source = str | PathLike[str] | int


@dataclass(frozen=True, eq=False)
class Frame:
    """One upright RGB picture of the input."""

    image: Image.Image
    path: Path
    """The image or video file, as the user would spell it. A live source has a made-up one."""
    number: int | None = None
    """In a video, counted from 0."""
    seconds: float | None = None
    source: str | None = None
    """The camera or the stream that it came from."""

    @property
    def title(self) -> str:
        return self.source or str(self.path)


class Inputs:
    """Images, videos, and folders of either. The files are listed at once, and decoded as they are asked for.

    A file that can't be read raises a `BoxgraftError`, or, given `on_error`, is passed to it and skipped.
    `every` takes each so-manyth frame of a video. Folders in `exclude`, such as one that an earlier run drew
    into, are not entered from above.

    In place of files, `paths` may be one camera's number or one stream's address, read for `seconds`.
    """

    def __init__(
        self,
        paths: Source | Iterable[Source],
        *,
        on_error: Callable[[BoxgraftError], object] | None = None,
        every: int = 1,
        exclude: Iterable[str | PathLike[str]] = (),
        seconds: float | None = None,
    ) -> None:
        if every < 1:
            raise BoxgraftError(f"the step between frames must be at least 1, not {every}")
        self._on_error, self._every = on_error or _raise, every
        several = [paths] if isinstance(paths, str | PathLike | int) else list(paths)
        self.live = _live(several, seconds)
        given = [self.live.file] if self.live else [_path(path) for path in several]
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
                yield from self.frames(file)
            except BoxgraftError as error:
                self._on_error(error)

    def frames(self, file: Path) -> Iterator[Frame]:
        """The pictures in one of the files."""
        if self.live:
            for number, seconds, image in self.live.frames(self._every):
                yield Frame(image, file, number, seconds, self.live.title)
        elif video.is_video(file):
            for number, seconds, image in video.frames(file, self._every):
                yield Frame(image, file, number, seconds)
        else:
            yield Frame(skim(file), file)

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


def _live(sources: list[Source], seconds: float | None) -> Live | None:
    if not any(map(is_live, sources)):
        if seconds is not None:
            raise BoxgraftError("a time limit is for a camera or a stream, and these inputs are files")
        return None
    live = Live(str(next(filter(is_live, sources))), seconds)
    if len(sources) > 1:
        raise BoxgraftError(f"{live.title} is live, so it must be the only input")
    return live


def _path(source: Source) -> Path:
    return Path(os.path.expanduser(str(source) if isinstance(source, int) else source))  # noqa: PTH111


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
