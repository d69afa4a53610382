"""The work as it is now, and the model that goes with it."""

import hashlib
import threading
import time
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace

from boxgraft import Detector
from boxgraft.errors import BoxgraftError
from boxgraft.studio.folder import Folder
from boxgraft.studio.work import Rename, Work
from boxgraft.text import printable


@dataclass(frozen=True)
class State:
    """Replaced whole, so that whoever takes it sees one model from start to end."""

    work: Work
    base: Detector
    """What lessons start from, with its classes under their present names."""
    taught: Detector
    """The lesson's model, or else the base."""
    detector: Detector
    """That one, without the forgotten classes."""
    version: str
    revision: int


class Bench:
    """Whoever changes anything holds the `lock`."""

    def __init__(self, folder: Folder, model: str | None, tell: Callable[[str], object]) -> None:
        self.folder, self._tell = folder, tell
        work, self._base = folder.open(model)
        self._base_hash = folder.base_hash
        self.lock = threading.RLock()
        # From the clock, so that a page that outlives a restart is not ahead of the new count.
        self.revision = time.time_ns() // 1000
        self.stopped = False
        self.problem: str | None = None
        """What last went wrong where no request was waiting to hear of it."""
        self.lesson_problem: str | None = None
        """The last that a lesson which succeeds would put right."""
        self.listeners: list[Callable[[], object]] = []
        try:
            self.state = self._state_of(work, None)
        except BoxgraftError as error:  # The boxes can make the model again, so they must not be locked away.
            self.report(f"{error}; teach again to replace it")
            self.lesson_problem = self.problem
            self.state = self._state_of(work.but(lesson=None), None)

    def become(self, work: Work) -> None:
        """On disk first."""
        state = self._state_of(work, self.state)
        self.folder.write(work)
        self.state = state
        self.touch()

    def touch(self) -> None:
        """Let pages and listeners know that something has changed, if only what undo would do."""
        self.revision += 1
        self.state = replace(self.state, revision=self.revision)
        for listener in self.listeners:
            listener()

    def report(self, problem: str) -> None:
        self.problem = printable(problem)
        self._tell(problem)

    def _state_of(self, work: Work, old: State | None) -> State:
        source = work.lesson.model if work.lesson else self._base_hash
        version = hashlib.sha256(repr((source, work.forgotten, work.renames)).encode()).hexdigest()[:12]
        if old and old.version == version:
            return replace(old, work=work)
        taught = base = _renamed(self._base, work.renames)
        if work.lesson:
            taught = _renamed(self.folder.model(work.lesson.model), work.renames[work.lesson.renames :])
        hidden = [name for name in taught.classes if name in work.forgotten]
        return State(work, base, taught, taught.forget(*hidden) if hidden else taught, version, self.revision)


def _renamed(detector: Detector, renames: Iterable[Rename]) -> Detector:
    for each in renames:
        if each.old in detector.classes:
            detector = detector.rename(each.old, each.new)
    return detector


def reason(error: BaseException) -> str:
    """One line for a user."""
    if isinstance(error, OSError) and error.strerror:
        return f"{error.filename}: " * bool(error.filename) + error.strerror
    return str(error) if isinstance(error, BoxgraftError) else " ".join(repr(error).split())
