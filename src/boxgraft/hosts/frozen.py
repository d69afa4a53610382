"""A host at work: opened when it is first needed, its answers checked, and cached for labelled images."""

from collections.abc import Iterable
from functools import lru_cache
from pathlib import Path
from types import ModuleType

import numpy as np
import torch
from PIL import Image
from torch import Tensor

from boxgraft.data import LabelledImage, limits, load_image, name_key
from boxgraft.data.names import as_names, tidy
from boxgraft.errors import BoxgraftError
from boxgraft.hosts import faster_rcnn, huggingface
from boxgraft.hosts.identity import HUGGING_FACE, OBJECT, HostId, Stored, names_a_host
from boxgraft.hosts.protocol import Host
from boxgraft.runtime import cache
from boxgraft.runtime.extractor import digest
from boxgraft.runtime.views import Picture
from boxgraft.text import some

MOVING = "`boxgraft learn --base MODEL --host HOST --out MODEL` puts the taught classes on another host"


def open_host(source: object) -> tuple[HostId, Host]:
    """The host that a caller names or passes."""
    if isinstance(source, str) and names_a_host(source):
        stored = _locate(source, None)
        host = _load(stored)
        return HostId(stored.name, stored.fingerprint, stored.revision, _classes(host)), host
    if not isinstance(source, Host):
        raise BoxgraftError(
            "a host is `hf:NAME`, `torchvision:NAME`, or an object with `classes` and `detect`, "
            f"not {source!r:.80}"
        )
    return HostId(OBJECT + type(source).__qualname__, None, None, _classes(source)), source


def holds(identity: HostId, path: Path) -> bool:
    """Whether writing `path` would change the host."""
    return names_a_host(identity.name) and _kind(identity.name).holds(_place(identity.name), path.resolve())


class FrozenHost:
    def __init__(self, identity: HostId, opened: Host | None) -> None:
        self.identity, self._opened = identity, opened
        self._labels = {name_key(name): label for label, name in enumerate(identity.classes)}

    def detect(self, image: Picture) -> tuple[Tensor, Tensor, Tensor]:
        """Boxes, scores, and labels that are places among the host's classes."""
        if not isinstance(image, LabelledImage):
            table = self._run(image)
        elif self.identity.fingerprint is None:
            table = self._run(load_image(image.source))
        else:
            entry = cache.key("host", self.identity, digest(image.source))
            content = cache.kept(entry, lambda: self._run(load_image(image.source)).numpy().tobytes())
            table = torch.tensor(np.frombuffer(content, np.float32).reshape(-1, 6))
        return table[:, :4], table[:, 4], table[:, 5].long()

    def _run(self, image: Image.Image) -> Tensor:
        """(N, 6): a box, a score and a label in each row."""
        name = self.identity.name
        if self._opened is None:
            self._opened = _reopened(self.identity)
        found = self._opened.detect(image.copy())  # a host may draw on its input
        try:
            xyxy, confidences, given = found
            boxes, scores, names = _floats(xyxy), _floats(confidences), list(given)
            if not all(isinstance(each, str) for each in names):
                raise ValueError("the names are not strings")
            if scores.shape != (len(names),) or (boxes.shape != (len(names), 4) and (names or boxes.numel())):
                raise ValueError(
                    f"boxes {list(boxes.shape)}, scores {list(scores.shape)}, {len(names)} names"
                )
        except (TypeError, ValueError, RuntimeError) as error:
            raise BoxgraftError(
                f"the host {name} must give N boxes of 4 numbers, N scores and N names ({_reason(error)})"
            ) from error
        boxes = boxes.reshape(-1, 4)
        if not (boxes.isfinite().all() and (boxes[:, 2:] >= boxes[:, :2]).all()):
            raise BoxgraftError(f"the host {name} gave a box that is not left, top, right, bottom")
        if not ((scores >= 0) & (scores <= 1)).all():
            raise BoxgraftError(f"the host {name} gave a score that is not from 0 to 1")
        if unknown := sorted({each for each in names if name_key(each) not in self._labels}):
            raise BoxgraftError(f"the host {name} gave names that are not among its classes: {some(unknown)}")
        labels = torch.tensor([self._labels[name_key(each)] for each in names], dtype=torch.float32)
        return torch.column_stack([boxes, scores, labels])


@lru_cache(maxsize=1)  # the models of one server or one script share their host
def _reopened(identity: HostId) -> Host:
    """The host that a model file names. Its files are checked before any is read as a network."""
    if not names_a_host(identity.name):
        raise BoxgraftError(
            f"this model's host is a Python object ({identity.name.removeprefix(OBJECT)}), which a file "
            "doesn't hold: pass it again, as in `Detector.load(path, host=yours)`"
        )
    try:
        stored = _locate(identity.name, identity.revision)
    except BoxgraftError as error:
        raise BoxgraftError(f"this model's host is gone: {error}. {MOVING}") from error
    if stored.fingerprint != identity.fingerprint:
        raise BoxgraftError(f"the host {identity.name} has changed since this model was made. {MOVING}")
    return _load(stored)


def _kind(name: str) -> ModuleType:
    return huggingface if name.startswith(HUGGING_FACE) else faster_rcnn


def _place(name: str) -> str:
    return name.partition(":")[2]


def _locate(name: str, revision: str | None) -> Stored:
    try:
        return _kind(name).locate(_place(name), revision)
    except (OSError, ValueError, RuntimeError) as error:
        raise BoxgraftError(f"can't read the host {name}: {_reason(error)}") from error


def _load(stored: Stored) -> Host:
    try:
        with torch.random.fork_rng([]):  # building a network draws from the caller's generator
            return stored.load()
    except BoxgraftError, MemoryError:
        raise
    except Exception as error:  # a foreign file can fail in any layer of the library that reads it
        raise BoxgraftError(f"{stored.name} can't be a host: {_reason(error)}") from error


def _classes(host: Host) -> tuple[str, ...]:
    given = host.classes
    # A dict of names by id would give its ids, and a string its letters.
    listed = list(given) if isinstance(given, Iterable) and not isinstance(given, str) else []
    if not (listed and all(isinstance(name, str) and tidy(name) for name in listed)):
        raise BoxgraftError(f"a host's classes must be a list of names, not {given!r:.80}")
    if len(listed) > limits.CLASSES:
        raise BoxgraftError(f"a host has at most {limits.CLASSES} classes, and this one has {len(listed)}")
    return tuple(as_names(map(tidy, listed)))


def _floats(values: object) -> Tensor:
    plain = values.detach().cpu().float() if isinstance(values, Tensor) else values
    return torch.tensor(np.asarray(plain, np.float32).copy())


def _reason(error: Exception) -> str:
    return " ".join(str(error).strip().splitlines()[:2])[:200] or type(error).__name__
