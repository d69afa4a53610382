"""The one rule behind every output.

Without `overwrite`, a file is replaced only if boxgraft wrote it and nothing that took work goes with it.
The rule is applied when an `Output` is made, which is before the work, and again at the rename.
"""

import os
import stat
import tempfile
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from functools import lru_cache
from os import PathLike
from pathlib import Path
from typing import NoReturn

from boxgraft.errors import BoxgraftError
from boxgraft.files import seals
from boxgraft.files.atomic import replacing


class Output:
    """A file that is about to be written. Any file in its place counts as work, as labels do.

    `within` is the folder that the user named, if this file is one of many below it.
    """

    def __init__(
        self, path: str | PathLike[str], *, overwrite: bool = False, within: Path | None = None
    ) -> None:
        self.path, self.overwrite = Path(path).expanduser(), overwrite
        _check_writable(self.path.parent.absolute(), self.path.parent)
        if within and not self.path.parent.resolve().is_relative_to(within.expanduser().resolve()):
            raise BoxgraftError(f"{self.path.parent} is a link out of {within}: write somewhere else")
        with reporting(self.path):
            self._seen = self._state()
            if self._seen and not overwrite and (loss := self._objection(None)):
                self.refuse(loss)

    def loss(self, new: Path | None) -> str | None:
        """What speaks against replacing the file that is there by `new`, which is None before the work."""
        return "exists"

    def refuse(self, loss: str, remedy: str = "write somewhere else") -> NoReturn:
        raise BoxgraftError(f"{self.path} {loss}: {remedy}, or pass --overwrite (overwrite=True in Python)")

    @contextmanager
    def writing(self, *, durable: bool = True) -> Iterator[Path]:
        """Yield a scratch path, which takes the file's place if the block ends well."""
        with reporting(self.path), replacing(self.path, durable=durable, check=self._check) as scratch:
            yield scratch

    def reject(self, new: Path, loss: str) -> NoReturn:
        """Too late to spare the work, so both files are kept."""
        spare = self.path.with_stem(f"{self.path.stem[:50]}-{uuid.uuid4().hex[:6]}")
        new.rename(spare)
        raise BoxgraftError(f"{self.path} {loss}, so it was left as it is, and this result is in {spare}")

    def _check(self, new: Path) -> None:
        state = self._state()
        # Leave to overwrite is for the file that the user knew of, not for one that came later.
        if state is None or (self.overwrite and state == self._seen) or _same(self.path, new):
            return
        if loss := self._objection(new):
            self.reject(new, loss if state == self._seen else "was written by something else meanwhile")

    def _objection(self, new: Path | None) -> str | None:
        return f"is a link to {self.path.readlink()}" if self.path.is_symlink() else self.loss(new)

    def _state(self) -> tuple[int, ...] | None:
        if self.path.is_dir():
            raise BoxgraftError(f"{self.path} is a folder: name a file")
        try:
            status = self.path.lstat()
        except FileNotFoundError:
            return None
        # By way of links too, since /dev/stdout is one.
        if self.path.exists() and not stat.S_ISREG(self.path.stat().st_mode):
            raise BoxgraftError(f"can't write to {self.path}: it is neither a regular file nor a folder")
        return status.st_ino, status.st_size, status.st_mtime_ns


class Derived(Output):
    """A file that is quickly made again, such as a drawing. Its seal lets a later run replace it."""

    def __init__(
        self, path: str | PathLike[str], format: str, *, overwrite: bool = False, within: Path | None = None
    ) -> None:
        self.format = format
        super().__init__(path, overwrite=overwrite, within=within)

    def loss(self, new: Path | None) -> str | None:
        if self.path.stat().st_size and not seals.is_sealed(self.path, self.format):
            return "exists, and is not as boxgraft wrote it"
        return None

    @contextmanager
    def writing(self, *, durable: bool = True) -> Iterator[Path]:
        with super().writing(durable=durable) as scratch:
            yield scratch
            seals.seal(scratch, self.format)


def check_folder(path: Path) -> None:
    """Refuse a folder that can't be made or written in. The check itself leaves nothing behind."""
    if path.expanduser().is_file():
        raise BoxgraftError(f"{path} is a file, and a folder is needed")
    _check_writable(path.expanduser().absolute(), path)


@contextmanager
def reporting(out: Path) -> Iterator[None]:
    """Report a full disk, or a place that can't be written to, in one line."""
    try:
        yield
    except BrokenPipeError:  # of standard output, while a file is open
        raise
    except OSError as error:
        raise BoxgraftError(f"can't write to {out}: {error.strerror or error}") from error
    except UnicodeError as error:
        raise BoxgraftError(f"can't write to {out}: the name of an input is not valid UTF-8") from error


@lru_cache(maxsize=1024)
def _check_writable(folder: Path, shown: Path) -> None:
    with reporting(shown):
        tempfile.TemporaryFile(dir=next(filter(os.path.lexists, [folder, *folder.parents]))).close()


def _same(old: Path, new: Path) -> bool:
    if old.is_symlink() or new.is_symlink():
        return old.resolve() == new.resolve()
    return old.stat().st_size == new.stat().st_size and seals.checksum(old) == seals.checksum(new)
