"""How a model file names its host."""

import hashlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

import msgspec
import xxhash

from boxgraft.hosts.protocol import Host

HUGGING_FACE, TORCHVISION, OBJECT = "hf:", "torchvision:", "python:"


@dataclass(frozen=True)
class HostId:
    name: str
    """As `Detector.load` takes it. For a caller's own object it is only a reminder, and is never imported."""
    fingerprint: str | None
    """A hash of the weights and settings. A caller's own object has none."""
    revision: Annotated[str, msgspec.Meta(pattern=r"\A[0-9a-f]{40}\Z")] | None
    """The commit on the hub, so that a later upload changes no model."""
    classes: tuple[str, ...]


@dataclass(frozen=True)
class Stored:
    """A host whose files have been found, and not yet read."""

    name: str
    fingerprint: str
    revision: str | None
    load: Callable[[], Host]


def names_a_host(source: object) -> bool:
    return isinstance(source, str) and source.startswith((HUGGING_FACE, TORCHVISION))


def fingerprint(files: Sequence[Path]) -> str:
    digest = xxhash.xxh3_128()
    for path in files:
        with path.open("rb") as file:
            hashlib.file_digest(file, lambda: digest)
    return digest.hexdigest()
