"""Whether writing a model over a file would lose work, and so whether the rule for outputs allows it."""

from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from os import PathLike
from pathlib import Path
from typing import Any, NoReturn, Protocol

import xxhash
from safetensors import deserialize

from boxgraft.data import Dataset, name_key
from boxgraft.errors import BoxgraftError
from boxgraft.files import Output
from boxgraft.files.seals import checksum
from boxgraft.text import some

Description = Mapping[str, Any]


class Lineage:
    """The model files whose work a detector holds: those that it or an ancestor was read from or saved as."""

    def __init__(self, *parents: Lineage) -> None:
        self._own: set[str] = set()
        # Shared, not copied, so that a parent's later `save` counts too.
        self._sets: dict[int, set[str]] = {id(self._own): self._own}
        for parent in parents:
            self._sets |= parent._sets

    def add(self, file: Path) -> None:
        with suppress(OSError):  # whoever reads the file reports that
            if file.is_file():
                self._own.add(checksum(file))

    def __contains__(self, file: Path) -> bool:
        return checksum(file) in set().union(*self._sets.values())


class Saveable(Protocol):
    """What a `Detector` offers here."""

    _lineage: Lineage

    def describe(self) -> Description: ...

    def _write(self, out: Output) -> None: ...


class ModelOutput(Output):
    """It replaces an ancestor of the new model, or one whose classes and weights are all in the new one.

    A command makes it first, then says what it will do with `expect`, and after the work calls `write`.
    """

    def __init__(
        self,
        path: str | PathLike[str],
        load: Callable[[Path], Saveable],
        *,
        overwrite: bool = False,
        keep: bool = True,
    ) -> None:
        """With `keep`, long work lies ahead, and a model that is refused after it gets another name."""
        self._load, self._keep = load, keep
        self._new: Saveable | None = None
        super().__init__(path, overwrite=overwrite)

    def expect(self, base: Saveable | None, examples: Dataset | None = None) -> None:
        """Refuse now what `write` would. The model will come from `base`, by a lesson on `examples`."""
        if self.overwrite or not self.path.exists() or not (old := self._old()):
            return
        if base is None:
            self.refuse(_work(old, {}))
        new = base.describe()
        if not self.descends(base) and not _repeats(old, new, examples):
            remedy = "" if examples is None else f"add to it with --base {self.path}, "
            self.refuse(
                _work(old, new, examples.classes if examples else ()), remedy + "write somewhere else"
            )

    def descends(self, detector: Saveable) -> bool:
        """Whether the detector was made from the model that is in this place."""
        return self.path.is_file() and self.path in detector._lineage

    def write(self, detector: Saveable) -> None:
        self._new = detector
        detector._write(self)
        detector._lineage.add(self.path)

    def loss(self, new: Path | None) -> str | None:
        if new is None and not self._keep:
            return None
        if not self.path.stat().st_size or (self._new and self.descends(self._new)):
            return None
        if not (old := self._old()):
            return "exists, and is not a model that this boxgraft can read"
        if new is None or self._new is None:
            return None
        mine = self._new.describe()
        named = not _lost_classes(old, mine) and old.get("host") in (None, mine.get("host"))
        return None if named and _weights(self.path) <= _weights(new) else _work(old, mine)

    def reject(self, new: Path, loss: str) -> NoReturn:
        if self._keep:
            super().reject(new, loss)
        self.refuse(loss, "go on from that model, " * bool(self._old()) + "write somewhere else")

    def _old(self) -> Description | None:
        try:
            return self._load(self.path).describe()
        except BoxgraftError:
            return None


def _work(old: Description, new: Description, coming: Iterable[str] = ()) -> str:
    """What the old model has and the new one may lack, in words."""
    again = set(map(name_key, coming))
    if lost := [name for name in _lost_classes(old, new) if name_key(name) not in again]:
        what = f"the classes {some(lost)}"
    elif taught := old["taught_classes"]:
        what = f"other lessons on {some(taught)}"
    elif corrected := old["corrected_classes"]:
        what = f"corrections of {some(corrected)}"
    else:
        what = "other weights"
    return f"holds a model with {what}, which would be lost"


def _lost_classes(old: Description, new: Description) -> list[str]:
    kept = {name for key in ("base_classes", "taught_classes", "hidden_classes") for name in new.get(key, ())}
    return [name for name in dict.fromkeys(old["taught_classes"] + old["base_classes"]) if name not in kept]


def _repeats(old: Description, base: Description, examples: Dataset | None) -> bool:
    """Whether the old model looks like the result of this very lesson. Only the weights can prove it."""
    if examples is None or old["base_classes"] != base["base_classes"]:
        return False
    before, after = ([lesson["boxes"] for lesson in one["lessons"]] for one in (base, old))
    boxes = Counter(name_key(name) for image in examples for name in image.without_ignored().names)
    return after[:-1] == before and all(
        boxes[name_key(name)] == count for last in after[-1:] for name, count in last.items()
    )


def _weights(file: Path) -> set[str]:
    return {xxhash.xxh3_128_hexdigest(tensor["data"]) for _, tensor in deserialize(file.read_bytes())}
