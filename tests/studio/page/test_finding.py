"""Finding the photos that need a look, and judging many detections at once."""

import pytest
from playwright.sync_api import expect

from boxgraft.studio.work import Photo

LEFT, RIGHT = [20, 20, 60, 60], [100, 60, 140, 100]


@pytest.fixture
def user(api, script, visit):
    script(api)
    script(api, ("red", 0.99, LEFT), ("red", 0.98, RIGHT))
    script(api, ("blue", 0.55, LEFT), ("red", 0.52, RIGHT))
    api.boxes(script(api, ("blue", 0.97, LEFT)), [{"name": "blue", "xyxy": box} for box in (LEFT, RIGHT)])
    api.settled()
    return visit(api)


def listed(user):
    return "".join(card.get_attribute("aria-label")[0] for card in user.find("#photos .card").all())


def test_captions_filters_and_orders(user):
    captions = ["nothing found", "2 red", "1 blue, 1 red", "1 blue1 missed✓2"]
    expect(user.find("#photos .caption")).to_have_text(captions)
    for show, name, sort, expected in [
        ("open", "", "added", "12"),
        ("doubt", "", "added", "2"),
        ("missed", "", "added", "3"),
        ("nothing", "", "added", "0"),
        ("nothing", "red", "added", "03"),
        ("all", "blue", "added", "23"),
        ("bare", "", "doubt", "210"),
        ("all", "", "class", "2310"),
        ("all", "blue", "missed", "32"),
    ]:
        for key, value in {"show": show, "name": name, "sort": sort}.items():
            user.find(f"#view-{key}").select_option(value)
        assert listed(user) == expected
        user.sees("#photo-name", f"{expected[0]}.png")


def test_a_photo_stays_listed_until_the_list_is_updated(user):
    user.find("#view-show").select_option("open")
    user.find("#accept-all").click()
    user.saved(2, photo=1)
    assert listed(user) == "12"
    user.press("ArrowRight")
    user.sees("#photo-name", "2.png")
    user.find("#relist").click()
    assert listed(user) == "2"


def test_next_to_check_gives_each_unboxed_photo_once_with_its_reason(user):
    user.button("Next to check").click()
    user.sees("#photo-name", "2.png")
    user.sees("#hint", "unsure of blue")
    seen = set()
    for _ in range(2):
        expect(user.find("#next")).to_have_attribute("aria-busy", "false")
        with user.page.expect_response("**/suggest"):
            user.press("c")
        expect(user.find("#next")).to_have_attribute("aria-busy", "false")
        seen.add(user.find("#photo-name").inner_text())
    user.press("c")
    user.sees("#toasts", "was suggested already")
    assert seen == {"0.png", "1.png"}


def test_crops_are_judged_many_at_once_and_undone_as_one(user):
    user.button("Review as crops").click()
    user.find("#crop-class").select_option("red")
    tiles = user.find(".crop .card")
    expect(tiles).to_have_text(["0.991.png", "0.981.png", "0.522.png"])
    tiles.nth(1).click()
    tiles.nth(2).click(modifiers=["Shift"])
    user.button("Wrong 2").click()
    assert user.saved(photo=1) == user.saved(photo=2) == [("not red", RIGHT)]
    user.sees(".crop", 1)
    user.press("Control+z")
    user.sees(".crop", 3)
    user.press("Control+a")
    user.find("#crop-as").select_option("blue")
    user.press("a")
    user.sees(".crop", 0)
    assert user.saved(photo=1) + user.saved(photo=2) == [("blue", LEFT), ("blue", RIGHT), ("blue", RIGHT)]


def test_crops_and_their_selection_outlast_a_new_model(user):
    user.button("Review as crops").click()
    user.find("#crop-class").select_option("red")
    user.find(".crop .card").first.click()
    user.teach()
    user.sees(".crop [aria-pressed=true]", 1)
    user.find("#crop-update").click()
    user.sees(".crop [aria-pressed=false]", 3)


@pytest.mark.parametrize(("width", "side"), [(1400, "scrollTop"), (360, "scrollLeft")])
def test_of_two_thousand_photos_only_those_in_view_are_drawn(api, visit, width, side):
    api.shop.listeners.clear()  # These have no files to detect in.
    api.shop.sweep.worker.submit(int).result()
    photos = [
        Photo(id=f"{number:032x}.png", name=f"{number}.png", width=160, height=120) for number in range(2000)
    ]
    api.shop.edit(None, lambda work: work.with_photos(photos))
    user = visit(api, width)
    user.find("#photos").evaluate(f"node => node.{side} = 1e7")
    user.button("1999.png").click()
    user.sees("#photo-name", "1999.png")
    assert user.find("#photos .card").count() < 40
