"""Writing a file so that a kill or a full disk leaves the old one whole."""

import os
import stat
import sys
import time
import uuid
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import lru_cache
from pathlib import Path

_SCRATCH = ".boxgraft-{}.part"


@contextmanager
def replacing(
    path: Path, *, durable: bool = True, check: Callable[[Path], object] | None = None
) -> Iterator[Path]:
    """Yield a scratch path that takes the place of `path` if the block ends well.

    A file that is replaced keeps its mode. A link is replaced itself, and what it led to stays as it is.
    `durable` waits for the disk, so that a power cut can't leave an empty file. Caches do without.
    `check` gets the finished scratch file and may raise. No other run renames between it and the rename.
    """
    path.parent.mkdir(parents=True, exist_ok=True)
    _clear_leftovers(path.parent.absolute())
    scratch, mode = path.with_name(_SCRATCH.format(uuid.uuid4().hex)), _mode(path)
    try:
        scratch.touch(0o666 if mode is None else mode | 0o600, exist_ok=False)
        with ExitStack() as locks:
            _try_to_hold(scratch, locks)
            yield scratch
            if durable:
                with scratch.open("rb+") as file:
                    os.fsync(file.fileno())
            if mode is not None and not scratch.is_symlink():
                with suppress(PermissionError):  # FAT and some network drives have no modes
                    scratch.chmod(mode)
            if check:
                _try_to_hold(path.parent, locks)
                check(scratch)
            scratch.replace(path)
    finally:
        scratch.unlink(missing_ok=True)


def _mode(path: Path) -> int | None:
    with suppress(FileNotFoundError):
        if stat.S_ISREG(mode := path.lstat().st_mode):
            return mode & 0o777
    return None


@lru_cache(maxsize=1024)
def _clear_leftovers(folder: Path) -> None:
    """A run holds its scratch files, so one that nobody holds was left by a run that was killed."""
    for scratch in folder.glob(_SCRATCH.format("*")):
        with suppress(OSError), _holding(scratch):
            scratch.unlink()


def _try_to_hold(path: Path, locks: ExitStack) -> None:
    """The wait is bounded, since the user's own script may hold the folder, and some drives have no locks."""
    for _ in range(200):
        try:
            return locks.enter_context(_holding(path))
        except BlockingIOError:
            time.sleep(0.01)
        except OSError:
            return


@contextmanager
def _holding(path: Path) -> Iterator[None]:
    """A lock that ends with its process. Windows needs none to keep an open file from being removed."""
    if sys.platform == "win32":
        yield
        return
    import fcntl

    handle = os.open(path, os.O_RDONLY if path.is_dir() else os.O_RDWR | os.O_NOFOLLOW)
    try:
        fcntl.flock(handle, fcntl.LOCK_EX | fcntl.LOCK_NB)
        yield
    finally:
        os.close(handle)
