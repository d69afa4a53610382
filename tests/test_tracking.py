"""Tracking, on boxes whose right tracks are known."""

from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

from boxgraft import Detections
from boxgraft.data import Frame
from boxgraft.tracking import tracked

CLASSES = ("cat", "raccoon")


def track(scenes, *, live=False, rate=15, classes=CLASSES):
    """Each scene is a list of (name, score, x), or of (name, score, x, y), for boxes of 40 pixels."""
    frames = [Frame(None, Path("a.mp4"), number, number / rate) for number in range(len(scenes))]

    def found(scene):
        xyxy = [(x, sum(y), x + 40, sum(y) + 40) for _, _, x, *y in scene]
        scores = np.array([one[1] for one in scene], "f")
        return Detections(np.array(xyxy, "f").reshape(-1, 4), scores, [one[0] for one in scene], CLASSES)

    inputs = SimpleNamespace(live=live, frames=lambda path: iter(frames))
    results = list(tracked(zip(frames, map(found, scenes), strict=True), inputs, 0.5, classes))
    assert [frame for frame, _ in results] == frames
    return [found for _, found in results]


def labels(results):
    return [sorted((one.id, one.name) for one in found) for found in results]


def test_an_object_keeps_its_id_and_name_through_faint_misnamed_and_missed_frames():
    scenes = [[("raccoon", 0.8, 5 * step)] for step in range(20)]
    scenes[0], scenes[1] = [("raccoon", 0.2, 0)], [("cat", 0.9, 5)]
    scenes[6] = [("cat", 0.25, 30), ("raccoon", 0.2, 31)]
    scenes[10] = scenes[11] = []
    results = track(scenes)
    assert labels(results) == [[(1, "raccoon")]] * 20
    assert [found[0].xyxy[0] for found in results] == pytest.approx(range(0, 100, 5))
    assert results[10][0].score == 0
    assert labels(track(scenes, classes=["raccoon"])) == labels(results)
    assert labels(track(scenes, classes=["cat"])) == [[]] * 20


@pytest.mark.parametrize("rate", [30, 5, 0.2])
@pytest.mark.parametrize("live", [False, True])
def test_objects_that_pass_each_other_stay_distinct_at_any_frame_rate(rate, live):
    scenes = [[("cat", 0.9, 8 * step), ("cat", 0.8, 160 - 8 * step, 25)] for step in range(20)]
    results = track(scenes, rate=rate, live=live)[live:]
    assert {tuple(found.ids) for found in results} == {(1, 2)}


def test_a_false_alarm_in_one_frame_is_no_object():
    scenes = [[("cat", 0.6 if step == 4 else 0.2, 0)] for step in range(9)]
    assert labels(track(scenes)) == labels(track(scenes, live=True)) == [[]] * 9


def test_a_faint_box_does_not_keep_or_rename_a_track_for_ever():
    results = labels(track([[("raccoon", 0.9, 0)]] * 10 + [[("cat", 0.15, 0)]] * 200))
    assert results[:30] == [[(1, "raccoon")]] * 30 and not any(results[35:])


def test_an_object_that_comes_long_after_is_another():
    visit = [[("cat", 0.9, 0)]] * 4
    assert labels(track(visit + [[]] * 40 + visit)) == [[(1, "cat")]] * 4 + [[]] * 40 + [[(2, "cat")]] * 4
