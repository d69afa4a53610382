"""The running state: the work, its history, and the model that answers."""

import hashlib
import threading
import time
from collections import deque
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from typing import NamedTuple

from boxgraft import Detector
from boxgraft.data import Dataset, name_key
from boxgraft.errors import BoxgraftError
from boxgraft.progress import watcher
from boxgraft.structures import Detections
from boxgraft.studio import lessons
from boxgraft.studio.folder import Folder
from boxgraft.studio.work import Box, Lesson, Missing, Photo, Verdict, Work
from boxgraft.text import printable

UNDO_STEPS = 50
LOWEST_SCORE, MOST_FOUND = 0.1, 500
"""What is kept of a photo's detections. The page's slider goes no lower."""


@dataclass(frozen=True)
class State:
    """Replaced whole, so that whoever takes it sees one model from start to end."""

    work: Work
    taught: Detector
    """The lesson's model, or else the base."""
    detector: Detector
    """That one, without the forgotten classes."""
    version: str
    revision: int


class Step(NamedTuple):
    label: str
    work: Work


class Progress(NamedTuple):
    doing: str
    done: int = 0
    total: int = 0


class Finding(NamedTuple):
    """What one version of the model found in a photo, or why it could not look."""

    version: str
    revision: int
    found: Detections | str


class Workshop:
    """Lessons, and detection in the work's photos, take turns on a thread of their own."""

    def __init__(self, folder: Folder, model: str | None, tell: Callable[[str], object]) -> None:
        self.folder, self._tell = folder, tell
        work, self.base = folder.open(model)
        self._base_hash = folder.base_hash
        self.lock = threading.RLock()
        # From the clock, so that a page that outlives a restart is not ahead of the new count.
        self.revision = time.time_ns() // 1000
        self.past: deque[Step] = deque(maxlen=UNDO_STEPS)
        self.future: list[Step] = []
        self.findings: dict[str, Finding] = {}
        self.progress: Progress | None = None
        self.problem: str | None = None
        """What last went wrong where no request was waiting to hear of it."""
        self.watched: str | None = None
        """The photo that a page shows. Detection starts there."""
        self.detecting = ThreadPoolExecutor(1)
        """For requests. One image takes all the cores, so more at once would only take more memory."""
        self.decoding = ThreadPoolExecutor(2)
        """For the page's uploads and pictures, which a browser asks for by the dozen."""
        self.exporting = threading.Lock()
        self._worker = ThreadPoolExecutor(1, initializer=watcher.set, initargs=(self._hear,))
        self._sweeping = self.stopped = False
        try:
            self.state = self._state_of(work, None)
        except BoxgraftError as error:  # The boxes can make the model again, so they must not be locked away.
            self.report(f"{error}; teach again to replace it")
            self.state = self._state_of(work.but(lesson=None), None)

    def stop(self) -> None:
        """Give up lessons, so that requests that wait for one end."""
        with self.lock:
            self.stopped = True

    def close(self) -> None:
        self.stop()
        for pool in (self._worker, self.detecting, self.decoding):
            pool.shutdown()
        self.folder.keep_models([self.state.work])

    def edit(self, label: str | None, change: Callable[[Work], Work], *, merge: bool = False) -> Work:
        """Make a change, on disk first. `label` names it for undoing, and `merge` joins it to its like."""
        with self.lock:
            before = self.state.work
            if (work := change(before)) != before:
                self._become(work)
                if label and not (merge and self.past and self.past[-1].label == label):
                    self.past.append(Step(label, before))
                self.future.clear()
            return work

    def add_photo(self, name: str, content: bytes) -> Photo:
        photo = self.folder.add_photo(name, content)
        return self.edit("adding photos", lambda work: work.with_photos([photo]), merge=True).photo(photo.id)

    def remove_photo(self, id: str) -> None:
        self.edit("removing a photo", lambda work: work.without_photo(id))

    def edit_boxes(self, id: str, add: list[Box], remove: list[Box]) -> Photo:
        """A new example of a forgotten class brings the class back."""
        label = "changing a box" if add and remove else "adding a box" if add else "deleting a box"
        examples = [box.name for box in add if not box.wrong]
        return self.edit(
            label.replace("a box", "boxes") if max(len(add), len(remove)) > 1 else label,
            lambda work: work.with_boxes(id, add, remove, self.known).restoring(examples),
        ).photo(id)

    def forget(self, name: str) -> None:
        name = self._spelled(name)
        self.edit(
            f"forgetting {name}", lambda work: work.but(forgotten=tuple(sorted({*work.forgotten, name})))
        )

    def restore(self, name: str) -> None:
        name = self._spelled(name)
        self.edit(f"restoring {name}", lambda work: work.restoring([name]))

    def undo(self) -> None:
        self._travel(self.past, self.future, "undo")

    def redo(self) -> None:
        self._travel(self.future, self.past, "redo")

    @property
    def known(self) -> list[str]:
        """The classes that have a spelling, whether or not they have boxes."""
        state = self.state
        return [*state.work.forgotten, *state.taught.classes, *self.base.classes]

    def learn(self, afresh: bool = False) -> Future[list[str]]:
        """Queue a round of teaching. Its result is the report's notes."""
        return self._worker.submit(self._learn, afresh)

    def complain(self, task: Future) -> None:
        """Report the failure of a task that nobody waits for."""
        if not (task.cancelled() or self.stopped) and (error := task.exception()):
            self.report(reason(error))

    def report(self, problem: str) -> None:
        self.problem = printable(problem)
        self._tell(problem)

    def sweep(self) -> None:
        """Bring every photo's detections up to date, in the background."""
        with self.lock:
            if not (self._sweeping or self.stopped):
                self._sweeping = True
                self._worker.submit(self._detect_next)

    def stale(self, state: State) -> list[Photo]:
        """The photos that this model has not looked at, from the watched one on."""
        photos = state.work.photos
        start = next((place for place, photo in enumerate(photos) if photo.id == self.watched), 0)
        return [
            photo
            for photo in photos[start:] + photos[:start]
            if not (finding := self.findings.get(photo.id)) or finding.version != state.version
        ]

    def _spelled(self, name: str) -> str:
        for known in [*self.known, *self.state.work.names]:
            if name_key(known) == name_key(name):
                return known
        raise Missing(f"there is no class {name!r}")

    def _travel(self, source: deque[Step] | list[Step], target: deque[Step] | list[Step], verb: str) -> None:
        with self.lock:
            if not source:
                raise BoxgraftError(f"there is nothing to {verb}")
            left = self.state.work
            self._become(source[-1].work)
            target.append(Step(source.pop().label, left))

    def _become(self, work: Work) -> None:
        state = self._state_of(work, self.state)
        self.folder.write(work)
        self.state = state
        self.sweep()

    def _state_of(self, work: Work, old: State | None) -> State:
        self.revision += 1
        source = work.lesson.model if work.lesson else self._base_hash
        version = hashlib.sha256(repr((source, work.forgotten)).encode()).hexdigest()[:12]
        if old and old.version == version:
            return State(work, old.taught, old.detector, version, self.revision)
        taught = self.folder.model(work.lesson.model) if work.lesson else self.base
        hidden = [name for name in taught.classes if name in work.forgotten]
        return State(work, taught, taught.forget(*hidden) if hidden else taught, version, self.revision)

    def _learn(self, afresh: bool) -> list[str]:
        state, lesson, notes = self.state, None, []
        work, marks = state.work, lessons.to_learn(state.work, self.base)
        if not (marks or work.lesson):
            raise BoxgraftError("there is nothing to learn yet: draw a box around something, and name it")
        if not (afresh or lessons.untaught(work, self.base)):
            return ["No box has changed since the last lesson."]
        self.progress = Progress("Teaching")
        try:
            if marks:
                last = None if afresh else state.taught
                taught, founded_on = lessons.teach(work, self.base, last, self.folder.photo)
                verdicts = (work.lesson.verdicts if work.lesson else {}) | {
                    row.name: Verdict(held_out=row.held_out, advice=row.advice)
                    for row in taught.report.classes
                }
                model, boxes = self.folder.add_model(taught), lessons.by_photo(marks)
                lesson = Lesson(model=model, boxes=boxes, founded_on=founded_on, verdicts=verdicts)
                notes = taught.report.notes
            with self.lock:  # Boxes that were drawn meanwhile stay, and wait for the next round.
                self.edit("teaching", lambda now: now.but(lesson=lesson))
                self.folder.keep_models(
                    [self.state.work, *(step.work for step in [*self.past, *self.future])]
                )
            return notes
        finally:
            self.progress = None

    def _hear(self, doing: str, done: int, total: int) -> None:
        if self.stopped:
            raise BoxgraftError("the server is stopping")
        if self.progress:
            self.progress = Progress(doing, done, total)

    def _detect_next(self) -> None:
        """One photo to a task, so that a lesson never waits for more."""
        with self.lock:
            state = self.state
            if not (stale := self.stale(state)):
                self._sweeping = False
                return
        photo = stale[0]
        found: Detections | str
        try:
            image = lessons.labelled(self.folder.photo(photo.id), photo.width, photo.height)
            [found] = state.detector.detect_dataset(Dataset([image]), LOWEST_SCORE)
            found = found[:MOST_FOUND]
        except (
            Exception
        ) as error:  # Whatever it is, the other photos go on, and the page shows it on this one.
            found = reason(error)
        with self.lock:
            self.revision += 1
            self.findings[photo.id] = Finding(state.version, self.revision, found)
            self._sweeping = False
            self.sweep()


def reason(error: BaseException) -> str:
    """One line for a user."""
    if isinstance(error, OSError) and error.strerror:
        return f"{error.filename}: " * bool(error.filename) + error.strerror
    return str(error) if isinstance(error, BoxgraftError) else " ".join(repr(error).split())
