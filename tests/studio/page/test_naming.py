"""Who owns the keyboard, and what settles a detection."""

import pytest
from playwright.sync_api import expect

LEFT, RIGHT = [20, 20, 60, 60], [100, 60, 140, 100]
MARKUP = "<img src=x onerror=alert(1)>"


@pytest.fixture
def user(api, script, visit):
    script(api, ("red", 0.9, LEFT), ("blue", 0.6, [21, 21, 61, 61]), ("red", 0.8, RIGHT))
    user = visit(api)
    user.sees("#marks .found", 3)
    return user


def test_typing_on_a_clicked_box_names_it(user):
    for name in ("raccoon", "fox", "cat", "ant", "nut", "10 of hearts", MARKUP):
        user.click(120, 80)
        user.name(name)
        assert user.saved(1) == [(name, RIGHT)]
    user.sees("#own .name", MARKUP)
    assert user.api.work()["undo"] == "changing a box"


def test_the_arrow_keys_go_through_detections_with_a_x_and_n(user):
    user.press("ArrowDown", "x", "a", "n")
    user.type("ant")
    user.button("Accept").click()
    assert user.saved(2) == [("not red", LEFT), ("red", RIGHT), ("ant", [21, 21, 61, 61])]


def test_enter_accepts_delete_rejects_and_escape_changes_nothing(user):
    user.click(120, 80)
    user.type("oops")
    user.press("Escape")
    user.click(120, 80)
    user.press("Backspace", "Delete", "Escape")
    assert user.saved(0) == []
    for key, boxes in [("Delete", [("not red", RIGHT)]), ("Delete", []), ("Enter", [("red", RIGHT)])]:
        user.click(120, 80)
        user.press(key)
        assert user.saved() == boxes


def test_a_name_counts_without_enter(user):
    user.click(120, 80)
    user.type("cup")
    user.find("#hint").click()
    assert user.saved(1) == [("cup", RIGHT)]


def test_a_name_does_not_follow_to_another_photo(user, script):
    script(user.api)
    user.click(120, 80)
    user.type("cup")
    user.api.delete(f"/photos/{user.api.work()['photos'][0]['id']}")
    user.sees("#photo-name", "1.png")
    user.press("Enter")
    assert user.saved(0) == []


def test_an_object_gets_one_name(user):
    user.click(120, 80)
    user.name("raccoon")
    user.sees("#marks .found", 2)
    user.find("#accept-all").click()
    assert user.saved(2) == [("raccoon", RIGHT), ("red", LEFT)]
    user.sees("#marks .found", 0)


def test_boxes_wait_for_their_names(user):
    boxes = [[70, 5, 90, 25], [120, 5, 150, 25]]
    for box in boxes:
        user.drag(*box)
    user.sees("#marks .draft", 2)
    user.name("cup")
    user.press("Enter")
    assert user.saved(2) == [("cup", boxes[1]), ("cup", boxes[0])]


def test_another_spelling_is_told_and_can_rename_the_class(user):
    user.click(120, 80)
    user.name("Red")
    assert user.saved(1) == [("red", RIGHT)]
    user.button("Rename the class").click()
    user.button("Rename").click()
    user.sees("#own .name", "Red")
    assert user.saved(1) == [("Red", RIGHT)]


def test_classes_merge(user):
    for point, name in [((120, 80), "cup"), ((40, 40), "mug")]:
        user.click(*point)
        user.name(name)
    user.button("Rename or merge mug").click()
    user.type("cup")
    expect(user.button("Merge")).to_be_visible()
    user.press("Enter")
    user.sees("#own li", 1)
    user.drag(70, 5, 90, 25)
    assert [name for name, _ in user.saved(3)] == ["cup"] * 3


def test_the_hint_says_when_a_wrong_box_will_not_be_learned(user):
    boxes = [(LEFT, False), ([30, 20, 75, 60], True), (RIGHT, True)]
    user.api.boxes(
        user.api.work()["photos"][0]["id"], [{"name": "red", "xyxy": b, "wrong": w} for b, w in boxes]
    )
    user.sees("#marks .wrong", 2)
    for point, hint in [((70, 40), "Lessons skip this box"), ((120, 80), "learns to avoid")]:
        user.click(*point)
        user.sees("#hint", hint)
