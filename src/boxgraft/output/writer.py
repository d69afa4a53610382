"""What every writer of detections shares: streaming, whole files, and care for what is already there."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from types import TracebackType
from typing import Self

from boxgraft.data import Frame, Inputs
from boxgraft.errors import BoxgraftError
from boxgraft.structures import Detections


class Writer(ABC):
    """A context manager. Entering it makes its refusals, before any work; then `add` takes each picture."""

    def __init__(self, out: Path, inputs: Inputs) -> None:
        self.out, self.inputs = out, inputs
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
def reporting(out: Path) -> Iterator[None]:
    """Report a full disk, or a place that can't be written to, in one line."""
    try:
        yield
    except OSError as error:
        raise BoxgraftError(f"can't write to {out}: {error.strerror or error}") from error
    except UnicodeError as error:
        raise BoxgraftError(f"can't write to {out}: the name of an input is not valid UTF-8") from error
