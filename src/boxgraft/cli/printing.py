"""What `detect` prints: a line for each picture, or counts, as text or as JSON."""

from typing import TYPE_CHECKING, Any

from boxgraft.cli.terminal import say, say_json, say_table, tell
from boxgraft.text import tally

if TYPE_CHECKING:
    from boxgraft.data import Frame
    from boxgraft.output import Counts
    from boxgraft.structures import Detections


class Printer:
    def __init__(self, counts: Counts, *, count: bool, json: bool) -> None:
        self._counts, self._count, self._json = counts, count, json
        self._sums_frames = False

    def add(self, frame: Frame, found: Detections) -> None:
        tracked = found.ids is not None
        self._sums_frames |= frame.number is not None and not tracked
        if self._count or tracked:
            self._counts.add(frame, found)
        if self._count:
            if self._json and not tracked:
                say_json(_place(frame) | {"counts": found.counts()})
        elif self._json:
            say_json(_as_json(frame, found))
        else:
            moment = "" if frame.number is None else f", frame {frame.number}"
            objects = (f"{one.name} #{one.id}" for one in sorted(found, key=lambda one: one.id or 0))
            say(f"{frame.title}{moment}: {', '.join(objects) if tracked and found else tally(found.names)}")

    def finish(self) -> None:
        if self._count and not self._json:
            heading, *rows = self._counts.table()
            say_table([heading, *rows], "<" + ">" * (len(heading) - 1))
            if self._sums_frames:
                tell("The totals count an object in every frame that shows it. --track counts it once.")
            return
        for title, counts in self._counts.videos().items():
            if self._count:
                say_json({"image": title, "counts": counts})
            else:  # among JSON lines it is a remark, so that each line is one picture
                (tell if self._json else say)(f"{title}, distinct objects: {tally(counts.elements())}")


def _place(frame: Frame) -> dict[str, Any]:
    moment = {} if frame.number is None else {"frame": frame.number, "seconds": frame.seconds}
    return {"image": frame.title, **moment}


def _as_json(frame: Frame, found: Detections) -> dict[str, Any]:
    detections = [
        {
            **({} if one.id is None else {"id": one.id}),
            "name": one.name,
            "score": round(one.score, 4),
            "xyxy": one.xyxy.astype(float).round(2).tolist(),
        }
        for one in found
    ]
    return _place(frame) | {
        "width": frame.image.width,
        "height": frame.image.height,
        "detections": detections,
    }
