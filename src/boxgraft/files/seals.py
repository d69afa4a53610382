"""How a file shows that boxgraft wrote it, and that nobody has changed it since.

A seal is a checksum of all that comes before it, in a place that the format keeps for remarks.
"""

import struct
import zlib
from collections.abc import Callable
from functools import partial
from pathlib import Path

import xxhash


def _png_chunk(kind: bytes, content: bytes) -> bytes:
    return struct.pack(">I", len(content)) + kind + content + struct.pack(">I", zlib.crc32(kind + content))


# For each format: how it holds a remark, and the marker that must stay at its very end.
_FORMATS: dict[str, tuple[Callable[[bytes], bytes], bytes]] = {
    "jpeg": (lambda text: b"\xff\xfe" + struct.pack(">H", len(text) + 2) + text, b"\xff\xd9"),
    "png": (lambda text: _png_chunk(b"tEXt", b"Software\0" + text), _png_chunk(b"IEND", b"")),
    "mp4": (lambda text: struct.pack(">I", len(text) + 8) + b"free" + text, b""),
    "onnx": (lambda text: b"\x12" + bytes([len(text)]) + text, b""),  # the field `producer_name`
    "pdf": (lambda text: b"%" + text + b"\n", b""),
    **dict.fromkeys(["html", "svg"], (lambda text: b"<!-- " + text + b" -->\n", b"")),
}


def seal(path: Path, format: str) -> None:
    length = path.stat().st_size - len(_FORMATS[format][1])
    ending = _ending(format, checksum(path, length))
    with path.open("rb+") as file:
        file.seek(length)
        file.write(ending)


def is_sealed(path: Path, format: str) -> bool:
    length = path.stat().st_size - len(_ending(format, checksum(path, 0)))
    with path.open("rb") as file:
        file.seek(max(length, 0))
        ending = file.read()
    return b"boxgraft" in ending and ending == _ending(format, checksum(path, length))


def checksum(path: Path, length: int | None = None) -> str:
    """Of a file, or of its first so many bytes."""
    digest, left = xxhash.xxh3_128(), path.stat().st_size if length is None else length
    with path.open("rb") as file:
        for block in iter(partial(file.read, 2**20), b""):
            digest.update(block[: max(left, 0)])
            if (left := left - len(block)) <= 0:
                break
    return digest.hexdigest()


def _ending(format: str, checksum: str) -> bytes:
    remark, marker = _FORMATS[format]
    return remark(f"boxgraft {checksum}".encode()) + marker
