"""Detection in all the work's photos, in the background."""

from collections.abc import Callable, Collection
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

from boxgraft.detector import suggesting
from boxgraft.detector.suggesting import Glance
from boxgraft.studio import lessons
from boxgraft.studio.bench import Bench, State, reason
from boxgraft.studio.work import Photo


class Finding(NamedTuple):
    """What one version of the model found in a photo, or why it could not look."""

    version: str
    revision: int
    glance: Glance | str


class Sweep:
    """It rests while `paused`, and `wake` sets it going again."""

    def __init__(self, bench: Bench, paused: Callable[[], bool]) -> None:
        self._bench, self._paused, self._awake = bench, paused, False
        self.findings: dict[str, Finding] = {}
        self.watched: str | None = None
        """The photo that a page shows. Detection starts there."""
        self.worker = ThreadPoolExecutor(1)
        bench.listeners.append(self.wake)

    def wake(self) -> None:
        with self._bench.lock:
            if not (self._awake or self._bench.stopped):
                self._awake = True
                self.worker.submit(self._look_at_next)

    def stale(self, state: State) -> list[Photo]:
        """The photos that this model has not looked at, from the watched one on."""
        photos = state.work.photos
        start = next((place for place, photo in enumerate(photos) if photo.id == self.watched), 0)
        return [
            photo
            for photo in photos[start:] + photos[:start]
            if not (finding := self.findings.get(photo.id)) or finding.version != state.version
        ]

    def glance(self, id: str) -> Glance | None:
        """The latest, which may be an earlier model's."""
        finding = self.findings.get(id)
        return finding.glance if finding and isinstance(finding.glance, Glance) else None

    def retry(self, id: str) -> None:
        """Look again at a photo that could not be read."""
        with self._bench.lock:
            if not self.glance(id):
                self.findings.pop(id, None)
                self.wake()

    def suggestions(self, count: int, passed: Collection[str]) -> list[tuple[str, str]]:
        """Photos without a box, each with its reason. Those `passed` count as labelled."""
        state = self._bench.state
        seen = {photo: one for photo in state.work.photos if (one := self.glance(photo.id))}
        known = [one for photo, one in seen.items() if photo.boxes or photo.id in passed]
        pool = [photo for photo in seen if not (photo.boxes or photo.id in passed)]
        # What an earlier model doubted says little, once this one has looked at some.
        pool = [photo for photo in pool if self.findings[photo.id].version == state.version] or pool
        chosen = suggesting.choose([seen[photo] for photo in pool], known, count) if pool else []
        return [(pool[place].id, why) for place, why in chosen]

    def _look_at_next(self) -> None:
        bench = self._bench
        with bench.lock:
            state = bench.state
            if self._paused() or not (stale := self.stale(state)):
                self._awake = False
                return
        photo = stale[0]
        glance: Glance | str
        try:
            image = lessons.labelled(bench.folder.photo(photo.id), photo.width, photo.height)
            glance = suggesting.glance(state.detector, image)
        except Exception as error:  # Whatever it is, the others go on, and the page shows it on this photo.
            glance = reason(error)
        with bench.lock:
            bench.revision += 1
            self.findings[photo.id] = Finding(state.version, bench.revision, glance)
            self._awake = False
            self.wake()
