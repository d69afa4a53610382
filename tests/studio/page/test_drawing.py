"""Pointers and keys on the photo."""

import pytest
from PIL import Image
from playwright.sync_api import expect

from boxgraft.studio.work import iou

LEFT = [20, 20, 60, 60]


@pytest.fixture
def user(api, script, visit):
    api.boxes(script(api), [{"name": "cup", "xyxy": [100, 60, 140, 100]}])
    user = visit(api)
    user.find("#own .choice").click()
    return user


def test_a_box_is_resized_and_keeps_its_size_at_the_edge(user):
    user.click(120, 80)
    user.drag(140, 100, 150, 110)
    assert user.saved(1) == [("cup", [100, 60, 150, 110])]
    user.drag(120, 80, 160, 121)
    assert user.saved(1) == [("cup", [110, 70, 160, 120])]


def test_keys_move_and_resize_as_one_step(user):
    user.press("ArrowDown", "Shift+ArrowLeft", "Shift+ArrowLeft", "Shift+Alt+ArrowDown")
    assert user.saved(1) == [("cup", [98, 60, 138, 101])]
    user.press("Control+z")
    user.sees("#toasts", "Undid changing a box")
    assert user.saved(1) == [("cup", [100, 60, 140, 100])]
    user.press("b", "Shift+ArrowUp", "Enter")
    assert user.saved(2)[1] == ("cup", [53, 39, 107, 79])


def test_a_drag_may_start_outside_be_cancelled_or_be_too_small(user):
    user.drag(10, 70, 50, 110, release=False)
    user.press("Escape")
    user.page.mouse.up()
    user.drag(10, 70, 50, 70.1)
    user.sees("#toasts", "too small")
    user.drag(-1.5, -1.5, 30, 30)
    assert user.saved(2)[1] == ("cup", [0, 0, 30, 30])


@pytest.mark.parametrize("width", [1400, 900, 360])
def test_no_hint_moves_the_photo(user, width):
    user.page.set_viewport_size({"width": width, "height": 700})
    user.page.evaluate("new Promise((done) => requestAnimationFrame(() => requestAnimationFrame(done)))")
    before = user.find("#sheet").bounding_box()
    user.click(120, 80)
    user.name("a very long name " * 12)
    user.sees("#hint", "a very long name")
    assert user.find("#sheet").bounding_box() == before


def test_a_click_proposes_a_box_that_is_saved_only_if_confirmed(user):
    user.click(40, 40)
    user.sees("#marks .draft", "cup?")
    user.click(120, 80)
    user.sees("#marks .draft", 0)
    user.press("Escape")
    assert len(user.saved(1)) == 1
    user.click(40, 40)
    user.sees("#marks .draft", 1)
    user.press("Enter")
    assert iou(user.saved(2)[1][1], LEFT) > 0.6


def test_one_finger_draws_and_two_pan_and_zoom(user):
    devtools = user.devtools()

    def touch(*moments):
        for type, points in zip(
            ["touchStart", *["touchMove"] * (len(moments) - 1), "touchEnd"], [*moments, []], strict=True
        ):
            fingers = [{"x": x, "y": y, "id": id} for id, (x, y) in enumerate(points)]
            devtools.send("Input.dispatchTouchEvent", {"type": type, "touchPoints": fingers})

    touch(*([user.point(side, side)] for side in (20, 40, 60)))
    assert user.saved(2)[1] == ("cup", LEFT)
    touch([(650, 400), (750, 400)], [(600, 400), (800, 400)], [(550, 400), (850, 400)])
    user.sees("#zoom-fit", "3.0×")  # noqa: RUF001
    before = user.point(0, 0)
    touch(*([(600 - by, 400 - by), (800 - by, 400 - by)] for by in (0, 40, 80)))
    assert user.point(0, 0) == pytest.approx([each - 80 for each in before], abs=6)
    assert len(user.saved(2)) == 2


def test_zoom_shows_the_original_s_pixels(api, script, visit):
    api.upload(Image.new("RGB", (6000, 1000)))
    user = visit(api)
    user.press(*"+" * 6)
    detail = user.find(".detail").last
    expect(detail).not_to_have_js_property("naturalWidth", 0)
    across = detail.bounding_box()["width"] * 6000 / user.find("#sheet").bounding_box()["width"]
    assert detail.evaluate("node => node.naturalWidth") == pytest.approx(across, abs=1)


def test_a_photo_that_failed_to_load_can_be_drawn_on_and_comes_back(api, script, visit, tmp_path):
    file = api.shop.folder.photo(script(api))
    api.settled()
    file.rename(tmp_path / "away")
    user = visit(api)
    expect(user.find("#unloaded")).to_be_visible()
    user.drag(*LEFT)
    user.name("cup")
    assert user.saved(1) == [("cup", LEFT)]
    (tmp_path / "away").rename(file)
    user.sees("img.failed", 0)
    expect(user.find("#photo")).to_have_js_property("naturalWidth", 160)
