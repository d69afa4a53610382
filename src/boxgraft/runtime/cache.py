"""Results kept on disk, within a size limit and shared between processes.

An entry is named for a hash of all that it depends on, so a stale one is never asked for. It starts
with a hash of its content, so a damaged one reads as absent.
"""

import math
import os
import shutil
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from dataclasses import dataclass
from pathlib import Path

import platformdirs
import xxhash

from boxgraft.errors import BoxgraftError
from boxgraft.files import replacing

_DIGEST = 8
_unswept = math.inf  # bytes that this process has written since it last looked at the total


@dataclass
class Allowance:
    """The bytes that one pass over a set of images may read and write. After that it writes no more.

    A pass that outgrew the cache would push out its own first entries before the next pass came for them,
    and everyone else's too. Stopping early keeps the first images for every later pass.
    """

    left: int

    @contextmanager
    def charged(self) -> Iterator[None]:
        """A block whose reads and writes count against it."""
        token = _allowance.set(self)
        try:
            yield
        finally:
            _allowance.reset(token)


_allowance: ContextVar[Allowance | None] = ContextVar("allowance", default=None)


def _affords(size: int) -> bool:
    if (allowance := _allowance.get()) is None:
        return True
    allowance.left -= size
    return allowance.left >= 0


def directory() -> Path:
    """Where boxgraft keeps its caches."""
    return Path(os.environ.get("BOXGRAFT_CACHE") or platformdirs.user_cache_path("boxgraft")).expanduser()


def limit() -> int:
    """The bytes that entries may take. Past it, those unused for longest go."""
    setting = os.environ.get("BOXGRAFT_CACHE_GB") or "20"
    try:
        return int(float(setting) * 1e9)
    except ValueError, OverflowError:
        raise BoxgraftError(f"BOXGRAFT_CACHE_GB must be a number of gigabytes, not {setting!r}") from None


def size() -> int:
    """The bytes that entries take now."""
    return sum(stat.st_size for _, stat in _listing())


def clear() -> None:
    """Remove every entry, and nothing else in the directory."""
    shutil.rmtree(_entries(), ignore_errors=True)


def key(*parts: object) -> str:
    """The name of the entry that depends on `parts`."""
    return xxhash.xxh3_128_hexdigest(repr(parts).encode())


def read(name: str) -> bytes | None:
    """An entry's content, or None if it is absent or damaged."""
    path = _entries() / name
    try:
        with path.open("rb") as file:
            digest, content = file.read(_DIGEST), file.read()
    except OSError:
        return None
    _affords(len(content))
    with suppress(OSError):
        os.utime(path)
    return content if xxhash.xxh3_64_digest(content) == digest else None


def write(name: str, content: bytes) -> None:
    """Store an entry. On a full or read-only disk the work goes on without it."""
    global _unswept
    if not _affords(len(content)):
        return
    with suppress(OSError), replacing(_entries() / name, durable=False) as path, path.open("wb") as file:
        file.writelines([xxhash.xxh3_64_digest(content), content])
    _unswept += len(content)
    if _unswept > (slack := limit() // 20):
        _unswept = 0
        _sweep(limit() - slack)


def kept(name: str, compute: Callable[[], bytes]) -> bytes:
    """An entry's content, which is computed and stored if it is absent."""
    if (content := read(name)) is None:
        write(name, content := compute())
    return content


def remove(name: str) -> None:
    """Drop an entry that will not be needed again."""
    with suppress(OSError):
        (_entries() / name).unlink()


def _entries() -> Path:
    return directory() / "boxgraft-entries"


def _listing() -> list[tuple[str, os.stat_result]]:
    found = []
    for path in _entries().glob("*"):
        with suppress(OSError):  # another process may have swept it away
            found.append((path.name, path.stat()))
    return found


def _sweep(room: int) -> None:
    for name, stat in sorted(_listing(), key=lambda entry: -entry[1].st_mtime):
        room -= stat.st_size
        if room < 0:
            remove(name)
