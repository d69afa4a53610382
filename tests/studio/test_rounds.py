"""What successive rounds of teaching are given."""

import pytest

from boxgraft import Detector
from boxgraft.progress import watcher


@pytest.fixture
def given(monkeypatch):
    """Records each `learn`. One from the base tunes a proposer, and another only if `tunes`."""
    calls, learn = [], Detector.learn

    def recorded(self, data, classes, *, wrong, effort):
        counts = [sum(len(image.without_ignored().names) for image in each or []) for each in (data, wrong)]
        calls.append(("last" if self.taught_classes else "base", *counts))
        steps = 2 if recorded.tunes or not self.taught_classes else 0
        return learn(self, data, classes, wrong=wrong, steps=steps, settings={"placing.related": 0})

    recorded.calls, recorded.tunes = calls, False
    monkeypatch.setattr(Detector, "learn", recorded)
    return recorded


def counted(api):
    return sum(lesson["boxes"]["lime"] for lesson in api.shop.state.detector.describe()["lessons"])


def test_a_small_addition_builds_on_the_last_model_and_counts_once(api, shapes, given):
    [(photo, _), *_] = api.draw(shapes(["lime"], 4))
    api.ok("/learn")
    api.boxes(photo, [{"name": "lime", "xyxy": [60, 40, 95, 75]}])
    api.ok("/learn")
    assert counted(api) == 5
    api.boxes(photo, [{"name": "lime", "xyxy": [0, 100, 20, 120], "wrong": True}])
    api.ok("/learn")
    api.draw(shapes(["lime"], 1, seed=3))
    api.ok("/learn")
    assert given.calls == [("base", 4, 0), ("last", 1, 0), ("last", 0, 1), ("base", 6, 1)]
    assert counted(api) == 6


def test_boxes_that_the_proposer_misses_tune_it_with_all_the_others(api, shapes, given):
    api.draw(shapes(["lime"], 4))
    api.ok("/learn")
    given.tunes = True
    api.draw(shapes(["lime"], 1, seed=3))
    api.ok("/learn")
    assert given.calls[-1] == ("base", 5, 0)
    assert len(api.shop.state.detector.describe()["branches"]) == 2


def test_a_deleted_box_leaves_no_trace(api, shapes, given):
    drawn = api.draw(shapes(["lime"], 4))
    base = api.get("/download/model.safetensors").content
    api.ok("/learn")
    first = api.get("/download/model.safetensors").content
    slip = [{"name": "lime", "xyxy": [60, 40, 95, 75]}]
    for edit in ({"add": slip}, {"remove": slip}):
        api.boxes(drawn[0][0], **edit)
        api.ok("/learn")
    assert api.get("/download/model.safetensors").content == first
    for photo, boxes in drawn:
        api.boxes(photo, remove=boxes)
    api.ok("/learn")
    assert api.get("/download/model.safetensors").content == base


def test_wrong_boxes_that_would_harm_or_fail_are_left_out(api, shapes, given):
    [(photo, [box]), _] = api.draw(shapes(["lime"], 2))
    loose = box | {"xyxy": [side + 2 for side in box["xyxy"]], "wrong": True}
    api.boxes(photo, [loose, loose | {"name": "red"}, loose | {"name": "never taught"}])
    api.ok("/learn")
    assert given.calls == [("base", 2, 1)]
    assert api.shop.state.detector.describe()["corrected_classes"] == ["red"]
    assert [box["name"] for box in api.work()["skipped"][photo]] == ["lime", "never taught"]


def test_a_stop_keeps_what_was_adapted_and_the_next_lesson_starts_from_it(serving, shapes, monkeypatch):
    learn, starts = Detector.learn, []
    brief = {
        "adapting.settling_steps": 2,
        "adapting.steps": 2,
        "adapting.tolerance": 100,
        "tuning.most_steps": 2,
    }

    def stopped_late(self, *arguments, effort, **keywords):
        starts.append((effort, bool(self.taught_classes)))
        hear = watcher.get()
        token = watcher.set(
            lambda doing, *rest: ("(5 of 5)" in doing and api.shop.rounds.stop(), hear(doing, *rest))
        )
        try:
            return learn(self, *arguments, effort=effort, settings=brief, **keywords)
        finally:
            watcher.reset(token)

    monkeypatch.setattr(Detector, "learn", stopped_late)
    with serving(effort="thorough") as api:
        for seed in range(2):
            api.draw(shapes(["lime"], 3, seed))
            quick = api.ok("/learn")["model_version"]
            work = api.settled()["work"]
            assert work["model_version"] != quick
            assert "stopped early" in work["outcome"]
            assert [domain["adapted"] for domain in api.shop.state.detector.describe()["domains"]] == [True]
            assert counted(api) == 3 * (seed + 1)
    assert starts == [("quick", False), ("thorough", False), ("quick", True), ("thorough", False)]
