"""A lesson gives a quick model, improves it in the background, and is one step of the history."""

import pytest

from boxgraft.errors import BoxgraftError
from boxgraft.studio.rounds import Stopped

BOX = {"name": "lime", "xyxy": [60, 40, 95, 75]}


@pytest.fixture
def api(serving, lessons, shapes):
    with serving(effort="auto") as api:
        [(api.photo, _), _] = api.draw(shapes(["lime"], 2))
        yield api


@pytest.fixture
def improving(api, lessons):
    """The quick model's version, once the server has gone on to improve it."""
    lessons.through["quick"].set()
    version = api.ok("/learn")["model_version"]
    assert lessons.begun["auto"].wait(300)
    return version


def test_the_better_model_arrives_without_touching_the_history(api, lessons, improving):
    api.shop.sweep.worker.submit(int).result()
    news = api.get("/work").json()
    assert (news["progress"]["improving"], news["progress"]["doing"]) == (True, "Adapting")
    assert improving in {found["model_version"] for found in news["found"].values()}
    api.boxes(api.photo, [BOX])
    api.ok("/undo")
    lessons.through["auto"].set()
    work = api.settled()["work"]
    assert (work["undo"], work["redo"], work["untaught"]) == ("teaching", "adding a box", 0)
    assert work["model_version"] != improving

    for path in ("/redo", "/undo"):
        api.ok(path)
        assert api.work()["model_version"] == work["model_version"]
    api.ok("/undo")
    assert api.kinds()["lime"] == "untaught"
    api.ok("/redo")
    assert api.work()["model_version"] == work["model_version"]


def test_stopping_before_anything_was_gained_keeps_the_quick_model(api, lessons, improving):
    api.ok("/stop")
    assert (api.settled()["work"]["model_version"], lessons.interrupted) == (improving, 1)


def test_a_failure_to_improve_keeps_the_quick_model_and_is_told_until_a_success(api, lessons, improving):
    lessons.failure = BoxgraftError("no memory")
    lessons.through["auto"].set()
    news = api.settled()
    assert (news["work"]["model_version"], news["work"]["undo"]) == (improving, "teaching")
    assert "no memory" in news["problem"]
    lessons.failure = None
    api.ok("/learn?afresh=true")
    assert api.settled()["problem"] is None


def test_a_new_lesson_does_not_wait_for_the_improvement(api, lessons, improving):
    api.boxes(api.photo, [BOX])
    assert api.ok("/learn")["model_version"] != improving
    assert (api.work()["untaught"], lessons.interrupted) == (0, 0)


def test_undoing_a_lesson_ends_its_improvement(api, improving):
    api.ok("/undo")
    assert api.settled()["work"]["untaught"] == 2


def test_undo_during_a_lesson_takes_back_the_lesson_and_redo_starts_it_again(api, lessons):
    answer = api.shop.learn()
    assert lessons.begun["quick"].wait(300)
    api.ok("/undo")
    assert isinstance(answer.exception(), Stopped)
    work = api.settled()["work"]
    assert (work["redo"], work["untaught"]) == ("teaching", 2)
    for event in lessons.through.values():
        event.set()
    api.ok("/redo")
    work = api.settled()["work"]
    assert (work["undo"], work["redo"], work["untaught"]) == ("teaching", None, 0)


def test_lessons_that_queue_are_joined_and_undone_in_order(api, lessons):
    first = api.shop.learn()
    assert lessons.begun["quick"].wait(300)
    answers = []
    for shift in (0, 40):
        api.boxes(api.photo, [BOX | {"xyxy": [shift, 0, shift + 30, 30]}])
        answers.append(api.shop.learn())
    assert first is not answers[0] is answers[1]
    for event in lessons.through.values():
        event.set()
    assert api.settled()["work"]["untaught"] == 0
    states = []
    for _ in range(4):
        api.ok("/undo")
        states.append((api.work()["redo"], api.work()["untaught"]))
    assert states == [("teaching", 2), ("adding a box", 1), ("adding a box", 0), ("teaching", 2)]


def test_a_rename_during_a_lesson_reaches_its_models(api, lessons, improving):
    api.ok("/rename", {"name": "lime", "to": "lemon"})
    lessons.through["auto"].set()
    assert (api.settled()["work"]["untaught"], api.shop.state.detector.taught_classes) == (0, ["lemon"])
    api.ok("/undo")
    assert (api.work()["untaught"], api.shop.state.detector.taught_classes) == (0, ["lime"])
