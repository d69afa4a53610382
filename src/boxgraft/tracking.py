"""Following objects through a video, so that each keeps one id and one name.

ByteTrack (Zhang et al. 2022), from the `trackers` library, links the boxes. It starts a track only on a sure
box, and carries it over frames where the object scores low. Boxes are linked whatever their names, and a
track is called by the name with the greatest sum of scores.
"""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import count, groupby, pairwise
from typing import Any

import numpy as np

from boxgraft.data import Frame, Inputs
from boxgraft.errors import BoxgraftError
from boxgraft.structures import Detection, Detections

FAINT = 0.1
"""The lowest score of a box that can carry a track on."""
PATIENCE = 1.5
"""Seconds for which a track outlives its object, and for which faint boxes alone can show it."""
LONGEST_STEP = 0.25
"""Frames that are further apart count as this many seconds, or a slow machine would lose every track."""
SURE_FRAMES = 2
"""What is over the threshold in fewer frames is a false alarm."""
SAME_OBJECT = 0.7
"""The IoU over which two boxes in a frame are one object under two names."""
MARGIN, OVERLAP = 0.3, 0.25
"""Boxes in successive frames match if, each grown by this share of its size, they have this IoU."""


def lowest_score(threshold: float) -> float:
    """The threshold to detect at, in every class, for `tracked`."""
    return min(FAINT, threshold)


def check_trackable(inputs: Inputs) -> None:
    if inputs.total is not None:
        raise BoxgraftError("tracking needs a video, a camera or a stream, and these inputs are photos")
    _library()


def tracked(
    results: Iterable[tuple[Frame, Detections]], inputs: Inputs, threshold: float, classes: Collection[str]
) -> Iterator[tuple[Frame, Detections]]:
    """Each frame with its tracked objects of `classes`. A photo among the inputs has no ids.

    A file's frames come once all of it has been seen. A live source's come at once, and so can't draw on
    what follows them.
    """
    for path, group in groupby(results, lambda result: result[0].path):
        tracker = _Tracker(threshold, classes, remember=not inputs.live)
        for frame, found in group:
            if frame.seconds is None:
                yield frame, found[found.scores >= threshold].only(classes)
                continue
            now = tracker.update(found, frame.seconds)
            if inputs.live:
                yield frame, _detections(tracker.so_far(now), found.classes)
        if not inputs.live and (settled := tracker.settled()):
            # Frames are decoded again, since a long video's would not fit in memory.
            for objects, frame in zip(settled, inputs.frames(path), strict=False):
                yield frame, _detections(objects, found.classes)


@dataclass(eq=False)
class _Track:
    boxes: dict[int, Detection] = field(default_factory=dict)
    """By the step, which counts the frames that the tracker saw."""
    votes: Counter[str] = field(default_factory=Counter)
    sure: int = 0
    first_sure: float = np.inf
    last_sure: float = -np.inf

    @property
    def name(self) -> str:
        return self.votes.most_common(1)[0][0]

    @property
    def arrival(self) -> tuple[float, float]:
        """Ids follow the time at which objects were first sure, and then run from the left."""
        return self.first_sure, self.boxes[min(self.boxes)].xyxy[0]

    def spans(self, time: float) -> bool:
        """Without this bound, a faint box on the background could keep a track for ever."""
        return self.first_sure - PATIENCE <= time <= self.last_sure + PATIENCE


class _Tracker:
    """For one video. With `remember`, it keeps every box for `settled`."""

    def __init__(self, threshold: float, classes: Collection[str], *, remember: bool) -> None:
        self._threshold, self._classes, self._remember = threshold, set(classes), remember
        trackers = _library()
        self._iou = trackers.BIoU(MARGIN)
        self._linker = trackers.ByteTrackTracker(
            lost_track_buffer=round(30 * PATIENCE),  # in frames at 30 a second, whatever the video's rate
            track_activation_threshold=threshold,
            high_conf_det_threshold=threshold,
            minimum_iou_threshold=OVERLAP,
            iou=self._iou,
        )
        self._tracks: dict[int, _Track] = {}
        self._ids: dict[_Track, int] = defaultdict(count(1).__next__)
        self._step, self._seconds, self._clock = -1, 0.0, 0.0
        self._times: list[float] = []
        self._loose: dict[int, tuple[float, list[Detection]]] = {}
        """The time and the boxes of no track, for each recent step."""

    def update(self, found: Detections, seconds: float) -> list[tuple[_Track, Detection]]:
        """Take the next frame's boxes, and return those that belong to a track."""
        self._step += 1
        self._clock += float(np.clip(seconds - self._seconds, 1e-3, LONGEST_STEP))
        self._seconds = seconds
        self._times += [self._clock] * self._remember
        self._loose = {step: one for step, one in self._loose.items() if self._clock - one[0] <= PATIENCE}
        self._loose[self._step] = self._clock, []

        boxes = found.to_supervision()
        boxes.data["place"] = np.arange(len(found))
        boxes = self._linker.update(boxes.with_nms(SAME_OBJECT, class_agnostic=True), timestamp=self._clock)
        linked = []
        for place, number in zip(boxes.data.get("place", ()), boxes.tracker_id, strict=True):
            if number < 0:
                self._loose[self._step][1].append(found[place])
                continue
            if number not in self._tracks:
                self._tracks[number] = self._begun(found[place])
            self._add(self._tracks[number], found[place], self._step, self._clock)
            linked.append((self._tracks[number], found[place]))
        return linked

    def so_far(self, linked: Iterable[tuple[_Track, Detection]]) -> list[Detection]:
        """The newest frame's objects, by what is known now."""
        return [self._named(track, box) for track, box in linked if self._shows(track, self._clock)]

    def settled(self) -> list[list[Detection]]:
        """Every frame's objects, by all that was seen. A short gap is bridged by boxes that score 0."""
        frames: list[list[Detection]] = [[] for _ in self._times]
        for track in sorted(self._tracks.values(), key=lambda track: track.arrival):
            boxes = {step: box for step, box in track.boxes.items() if self._shows(track, self._times[step])}
            for before, after in pairwise(sorted(boxes)):
                path = np.linspace(boxes[before].xyxy, boxes[after].xyxy, after - before + 1)[1:-1]
                boxes |= {step: Detection("", 0, xyxy) for step, xyxy in enumerate(path, before + 1)}
            for step, box in boxes.items():
                frames[step].append(self._named(track, box))
        return frames

    def _begun(self, box: Detection) -> _Track:
        """ByteTrack confirms a track only after a sure frame, so its earlier boxes are traced back."""
        track = _Track()
        for step, (time, loose) in reversed(list(self._loose.items())[:-1]):
            overlaps = self._iou.compute(box.xyxy[None], np.reshape([one.xyxy for one in loose], (-1, 4)))[0]
            if overlaps.max(initial=0) < OVERLAP:
                break
            box = loose.pop(int(overlaps.argmax()))
            self._add(track, box, step, time)
        return track

    def _add(self, track: _Track, box: Detection, step: int, time: float) -> None:
        if self._remember:
            track.boxes[step] = box
        if box.score >= self._threshold:
            track.sure += 1
            track.first_sure, track.last_sure = min(track.first_sure, time), max(track.last_sure, time)
        if track.spans(time):
            track.votes[box.name] += box.score  # type: ignore[assignment]

    def _shows(self, track: _Track, time: float) -> bool:
        return track.sure >= SURE_FRAMES and track.spans(time) and track.name in self._classes

    def _named(self, track: _Track, box: Detection) -> Detection:
        return replace(box, name=track.name, id=self._ids[track])


def _detections(objects: Iterable[Detection], classes: Sequence[str]) -> Detections:
    best = sorted(objects, key=lambda one: -one.score)
    return Detections(
        np.array([one.xyxy for one in best], np.float32).reshape(-1, 4),
        np.array([one.score for one in best], np.float32),
        [one.name for one in best],
        classes,
        ids=np.array([one.id for one in best], int),
    )


def _library() -> Any:
    try:
        import trackers
    except ImportError as error:
        advice = "pip install '.[track]' in boxgraft's folder"
        if error.name != "trackers":  # its OpenCV needs libGL, which a server may lack
            advice = f"it is installed, but can't load ({error})"
        raise BoxgraftError(f"tracking needs the trackers library: {advice}") from None
    return trackers
