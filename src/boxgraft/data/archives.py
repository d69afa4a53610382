"""Zips as they were downloaded. They are unpacked into a temporary folder, which lasts as long as Python."""

import os
import re
import shutil
import stat
import tempfile
import zipfile
import zlib
from collections.abc import Sequence
from functools import cache
from pathlib import Path

from boxgraft.data import limits
from boxgraft.data.formats import parsing
from boxgraft.data.paths import entries, ignore, is_litter
from boxgraft.errors import BoxgraftError

_kept: list[tempfile.TemporaryDirectory[str]] = []
"""A dataset refers to its images by path, so nothing tells when the last use is over."""


def is_zip(path: Path) -> bool:
    return path.suffix.lower() == ".zip" and path.is_file()


def zips_in(folder: Path) -> list[Path]:
    return [folder / entry.name for entry in entries(folder, ignore) if is_zip(folder / entry.name)]


def unpacked(zips: Sequence[Path]) -> tuple[Path, dict[Path, Path]]:
    """The folder of the set that these zips hold together, and where each of them lies unpacked."""
    root = _unpacked(tuple((one, one.stat().st_size, one.stat().st_mtime_ns) for one in zips))
    places = {one: root / _folder_name(one) for one in zips}
    while len(inside := entries(root, ignore)) == 1 and inside[0].is_dir():
        root /= inside[0].name
    return root, places


def discard() -> None:
    """Remove the copies now. A program that a signal may end calls this once it has done with its data."""
    _unpacked.cache_clear()
    while _kept:
        _kept.pop().cleanup()


@cache
def _unpacked(versions: tuple[tuple[Path, int, int], ...]) -> Path:
    folder = tempfile.TemporaryDirectory(prefix="boxgraft-", ignore_cleanup_errors=True)
    try:
        for file, size, _ in versions:
            with parsing.blaming(file):
                _unpack(file, size, Path(folder.name, _folder_name(file)))
    except BaseException:
        folder.cleanup()
        raise
    _kept.append(folder)
    return Path(folder.name)


def _folder_name(file: Path) -> str:
    return file.stem.lstrip(".") or "zip"


def _unpack(file: Path, size: int, folder: Path) -> None:
    folder.mkdir()
    try:
        with zipfile.ZipFile(file) as archive:
            members = [(info, parts) for info in archive.infolist() if (parts := _parts(info))]
            _check([info for info, _ in members], size, folder)
            for info, parts in members:
                target = folder.joinpath(*parts)
                if os.path.lexists(target):
                    raise ValueError(f"it holds {'/'.join(parts)!r} twice")
                target.parent.mkdir(parents=True, exist_ok=True)
                with archive.open(info) as source, target.open("xb") as copy:  # It stops at the stated size.
                    shutil.copyfileobj(source, copy)
    except (zipfile.BadZipFile, zlib.error, EOFError, NotImplementedError, UnicodeError) as error:
        raise BoxgraftError(f"{file}: not a whole zip file, so download it again ({error!s:.100})") from error


def _parts(info: zipfile.ZipInfo) -> list[str]:
    """A member's path with no step that leads out of the folder, or nothing if it is not a file to keep."""
    name = info.orig_filename
    if not info.flag_bits & 0x800:  # macOS writes UTF-8 without saying so.
        name = name.encode("cp437").decode(errors="surrogateescape")
    steps = re.split(r"[/\\]", name.partition("\0")[0])
    parts = [os.path.splitdrive(step)[1] for step in steps if step.strip(". ")]
    if not steps[-1] or stat.S_ISLNK(info.external_attr >> 16) or any(map(is_litter, parts)):
        return []
    if len(parts) > limits.NESTING:
        raise RecursionError
    return parts


def _check(members: list[zipfile.ZipInfo], size: int, folder: Path) -> None:
    if len(members) > limits.FILES:
        raise ValueError(f"it holds more than the limit of {limits.FILES:,} files")
    if any(info.flag_bits & 1 for info in members):
        raise ValueError("it has a password; unpack it first")
    # Python unpacks the other methods without a bound on memory, or not at all.
    if any(info.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED) for info in members):
        raise ValueError("it is packed by another method than deflate; unpack it first")
    total = sum(info.file_size for info in members)
    if total > (most := max(limits.ZIP_BYTES, limits.ZIP_GROWTH * size)):
        raise ValueError(
            f"it unpacks to {total >> 20:,} MB, and the limit for a zip of its size is {most >> 20:,} MB;"
            " if you trust it, unpack it first"
        )
    if total > (free := shutil.disk_usage(folder).free):
        raise ValueError(
            f"it unpacks to {total >> 20:,} MB, and {tempfile.gettempdir()} has {free >> 20:,} MB free;"
            " unpack it elsewhere, or set TMPDIR"
        )
