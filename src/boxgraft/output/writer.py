"""What every writer of detections shares: streaming, whole files, and care for what is already there."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from os import PathLike
from pathlib import Path
from types import TracebackType
from typing import Self, TextIO

from boxgraft.data import Frame, Inputs
from boxgraft.files import Output, reporting
from boxgraft.structures import Detections


class Writer(ABC):
    """A context manager. Entering it makes its refusals, before any work; then `add` takes each picture."""

    def __init__(self, out: str | PathLike[str], inputs: Inputs, *, overwrite: bool = False) -> None:
        self.out, self.inputs, self.overwrite = Path(out).expanduser(), inputs, overwrite
        self._open = ExitStack()

    def __enter__(self) -> Self:
        with reporting(self.out), self._open:
            self._start()
            opened = self._open.pop_all()  # Kept open only if the start succeeds.
        self._open = opened
        return self

    def add(self, frame: Frame, found: Detections) -> None:
        with reporting(self.out):
            self._add(frame, found.inside(*frame.image.size))

    def notes(self) -> list[str]:
        """What the user should hear about the result."""
        return []

    def __exit__(
        self, kind: type[BaseException] | None, error: BaseException | None, trace: TracebackType | None
    ) -> None:
        if error is None:
            with reporting(self.out):
                self._open.close()
        else:
            self._open.__exit__(kind, error, trace)

    @abstractmethod
    def _start(self) -> None: ...

    @abstractmethod
    def _add(self, frame: Frame, found: Detections) -> None: ...


@contextmanager
def writing_text(out: Output, *, durable: bool = True) -> Iterator[TextIO]:
    with out.writing(durable=durable) as scratch, scratch.open("w", encoding="utf-8", newline="") as file:
        yield file
