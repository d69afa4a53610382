"""All that a user can do to the work, and the threads that do it."""

import threading
from collections.abc import Callable, Mapping
from concurrent.futures import Future, ThreadPoolExecutor

from boxgraft import Detector
from boxgraft.data import name_key
from boxgraft.errors import BoxgraftError
from boxgraft.studio.bench import Bench, reason
from boxgraft.studio.folder import Folder
from boxgraft.studio.history import History
from boxgraft.studio.lessons import Effort
from boxgraft.studio.rounds import Rounds, Stopped
from boxgraft.studio.sweep import Sweep
from boxgraft.studio.work import BoxEdit, Missing, Photo, Rename, Sent, Work


class Workshop(Bench):
    def __init__(
        self, folder: Folder, model: str | None, tell: Callable[[str], object], effort: Effort = "auto"
    ) -> None:
        super().__init__(folder, model, tell)
        self.history = History()
        self.rounds = Rounds(self, self.history, effort)
        self.sweep = Sweep(self, paused=lambda: self.rounds.awaited)
        self.detecting = ThreadPoolExecutor(1)
        """For requests. One image takes all the cores, so more at once would only take more memory."""
        self.decoding = ThreadPoolExecutor(2)
        """For the page's uploads and pictures, which a browser asks for by the dozen."""
        self.exporting = threading.Lock()
        self._before_removal: dict[str, Work] = {}

    @property
    def base(self) -> Detector:
        return self.state.base

    @property
    def known(self) -> list[str]:
        """The classes that have a spelling, whether or not they have boxes."""
        state = self.state
        return [*state.work.forgotten, *state.taught.classes, *state.base.classes]

    def stop(self) -> None:
        """Give up lessons, so that requests that wait for one end."""
        with self.lock:
            self.stopped = True
            self.rounds.stop()

    def close(self) -> None:
        self.stop()
        for pool in (self.rounds.worker, self.sweep.worker, self.detecting, self.decoding):
            pool.shutdown()
        self.folder.keep_models([self.state.work.lesson])

    def edit(self, label: str | None, change: Callable[[Work], Work], *, merge: bool | str = False) -> Work:
        """Make a change. `label` names it for undoing, and `merge` joins it to its like, or to a group."""
        with self.lock:
            before = self.state.work
            if (work := change(before)) != before:
                self.become(work)
                self.history.record(label, before, work, label if merge is True else merge or None)
            return work

    def add_photo(self, name: str, content: bytes, group: str | None = None) -> Photo:
        photo = self.folder.add_photo(name, content)
        work = self.edit("adding photos", lambda work: work.with_photos([photo]), merge=group or False)
        self.sweep.retry(photo.id)
        return work.photo(photo.id)

    def remove_photo(self, id: str) -> None:
        with self.lock:
            before = self.state.work
            self.edit(f"removing {before.photo(id).name}", lambda work: work.without_photo(id))
            self._before_removal[id] = before

    def restore_photo(self, id: str) -> None:
        """Whatever has happened since it was removed."""
        if not (before := self._before_removal.get(id)):
            raise Missing(f"no photo {id!r} was removed since the server started")
        self.edit(f"restoring {before.photo(id).name}", lambda work: work.with_photo_from(before, id))

    def edit_boxes(
        self, edits: Mapping[str, BoxEdit], group: str | None = None, sent: Sent | None = None
    ) -> Work:
        """One step, on any number of photos. A new example of a forgotten class brings the class back."""

        def change(work: Work) -> Work:
            if sent and work.received.get(sent.tab, -1) >= sent.number:
                return work
            for id, edit in edits.items():
                work = work.with_boxes(id, edit.add, edit.remove, self.known)
                work = work.restoring(box.name for box in edit.add if not box.wrong)
            return work.receiving(sent) if sent else work

        added = sum(len(edit.add) for edit in edits.values())
        removed = sum(len(edit.remove) for edit in edits.values())
        verb = "changing" if added and removed else "adding" if added else "deleting"
        most = max(added, removed)
        return self.edit(
            f"{verb} {most} boxes" if most > 1 else f"{verb} a box", change, merge=group or False
        )

    def forget(self, name: str) -> None:
        name = self._spelled(name)
        self.edit(
            f"forgetting {name}", lambda work: work.but(forgotten=tuple(sorted({*work.forgotten, name})))
        )

    def restore(self, name: str) -> None:
        name = self._spelled(name)
        self.edit(f"restoring {name}", lambda work: work.restoring([name]))

    def rename(self, old: str, new: str) -> None:
        """Given another class's name, the two become one."""
        with self.lock:
            old = self._spelled(old)
            other = self._spellings().get(name_key(new)) if name_key(new) != name_key(old) else None
            if hidden := [name for name in (old, other) if name in self.state.work.forgotten]:
                raise BoxgraftError(f"{hidden[0]} is forgotten: restore it first")
            if new != old:
                label = f"merging {old} into {other}" if other else f"renaming {old} to {new}"
                rename = Rename(old=old, new=other or new, merge=bool(other))
                self.edit(label, lambda work: work.renaming(rename))

    def undo(self) -> None:
        with self.lock:
            if not self.history.past:
                raise BoxgraftError("there is nothing to undo")
            step = self.history.past[-1]
            work, back = step.crossed(self.state.work)
            self.become(work)
            self.history.past.pop()
            step.values = {} if self.rounds.undo(step) else back
            self.history.future.append(step)

    def redo(self) -> None:
        with self.lock:
            if not self.history.future:
                raise BoxgraftError("there is nothing to redo")
            step = self.history.future[-1]
            if step.values:
                work, back = step.crossed(self.state.work)
                self.become(work)
                step.values = back
                self.history.past.append(step)
            else:
                self.rounds.resume(step).add_done_callback(self.complain)
            self.history.future.pop()

    def learn(self, afresh: bool = False) -> Future[list[str]]:
        """Ask for a round of teaching. Its result is the report's notes, once its first model is in use."""
        return self.rounds.ask(afresh)

    def complain(self, task: Future) -> None:
        """Report the failure of a task that nobody waits for."""
        error = None if task.cancelled() or self.stopped else task.exception()
        if error and not isinstance(error, Stopped):
            self.report(reason(error))

    def _spellings(self) -> dict[str, str]:
        return {name_key(name): name for name in [*self.state.work.names, *self.known]}

    def _spelled(self, name: str) -> str:
        if not (spelled := self._spellings().get(name_key(name))):
            raise Missing(f"there is no class {name!r}")
        return spelled
