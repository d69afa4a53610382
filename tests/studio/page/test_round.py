"""From an empty page to a model."""

import zipfile

from playwright.sync_api import expect

from boxgraft import Detector
from boxgraft.errors import BoxgraftError

LEFT, RIGHT = [20, 20, 60, 60], [100, 60, 140, 100]


def test_the_whole_round(api, visit, shapes):
    user, examples = visit(api), shapes(["lime"], 5)
    expect(user.page.get_by_text("Drop photos or a folder here")).to_be_visible()
    user.drop({f"{n}.png": api.png(example[0]) for n, example in enumerate(examples)})
    user.sees("#photos .card", 5)

    for number, (_, [box], _) in enumerate(examples[:3]):
        user.drag(*box)
        if number == 0:
            user.name("lime")
        assert user.saved(1, number) == [("lime", list(box))]
        user.press("ArrowRight")
    user.sees("#own .kind", "not taught yet")
    user.teach()
    expect(user.find("#own .kind")).to_have_text("taught")

    found = user.find("#marks .found", has_text="lime")
    user.find("#threshold").fill("0.3")
    for photo, verdict, name in [(3, "Accept", "lime"), (4, "Wrong", "not lime")]:
        user.find(".card").nth(photo).click()
        spot = found.first.bounding_box()
        user.page.mouse.click(spot["x"] + spot["width"] / 2, spot["y"] + spot["height"] / 2)
        user.button(verdict).click()
        assert [name for name, _ in user.saved(int(verdict == "Accept"), photo)] == [name]
    user.teach()
    user.sees("#own", "4 examples")


def test_the_model_and_the_labels_download(api, visit, shapes, tmp_path):
    user = visit(api)
    user.needs_chromium()
    api.draw(shapes(["lime"], 2))
    user.teach()
    for file in ("model.safetensors", "labels.zip"):
        user.button("Download").click()
        with user.page.expect_download() as download:
            user.find(f"[data-download='{file}']").click()
        download.value.save_as(tmp_path / download.value.suggested_filename)
    assert Detector.load(tmp_path / "model.safetensors").taught_classes == ["lime"]
    assert len(zipfile.ZipFile(tmp_path / "labels.zip").namelist()) == 3


def test_a_dropped_folder_brings_its_photos_and_names_the_rest(api, visit, shapes, tmp_path):
    (folder := tmp_path / "yard/deep").mkdir(parents=True)
    [first, second] = (picture for picture, _, _ in shapes(["lime"], 2))
    for picture, path in [
        (first, "../a.png"),
        (second, "b.png"),
        (first, "copy.png"),
        (second, ".hidden.png"),
    ]:
        picture.save(folder / path)
    for name in ["notes.txt", *(f"broken{number}.jpg" for number in range(5))]:
        (folder / name).write_text("no picture")
    user = visit(api)
    devtools, data = user.devtools(), {"items": [], "files": [str(folder.parent)], "dragOperationsMask": 1}
    for type in ("dragEnter", "dragOver", "drop"):
        devtools.send("Input.dispatchDragEvent", {"type": type, "x": 400, "y": 300, "data": data})
    user.sees(".toast.error li", 5)
    user.sees("#toasts", "copy.png, as a.png")
    user.sees("#toasts", "notes.txt")
    assert [photo["name"] for photo in api.work()["photos"]] == ["a.png", "b.png"]


def test_a_new_model_disturbs_nothing(serving, lessons, script, visit):
    with serving(effort="auto") as api:
        photo = script(api, ("red", 0.9, RIGHT), taught=[("lime", 0.8, [10, 80, 40, 110])])
        script(api, taught=[("lime", 0.8, LEFT)])
        api.boxes(photo, [{"name": "lime", "xyxy": LEFT}])
        user = visit(api)
        user.sees("#marks .found", "red")
        user.button("Teach").click()
        user.click(120, 80)
        user.type("ra")
        lessons.through["quick"].set()
        user.sees("#doing", "The quick model is in use")
        user.sees(".card:last-child", "1 lime")  # The photo that is shown was looked at first.
        user.type("ccoon")
        user.sees("#marks .found", "red")
        user.press("Enter")
        assert user.saved(2) == [("lime", LEFT), ("raccoon", RIGHT)]
        user.sees("#marks .found", "lime")

        user.button("Stop").click()
        user.sees("#doing", "1 change to learn")
        assert lessons.interrupted == 1
        user.page.close()


def test_a_failure_to_teach_goes_with_the_next_success(api, lessons, script, visit):
    api.boxes(script(api), [{"name": "lime", "xyxy": LEFT}])
    lessons.failure = BoxgraftError("no memory")
    lessons.through["quick"].set()
    user = visit(api)
    user.button("Teach").click()
    user.sees(".toast.error", "Could not teach: no memory")
    lessons.failure = None
    user.teach()
    user.sees(".toast.error", 0)


def test_it_fits_a_phone_and_takes_a_token(serving, script, visit):
    with serving(token="a long enough secret") as api:
        api.auth = ("me", "a long enough secret")
        script(api, ("red", 0.9, LEFT))
        user = visit(api, 360, 700, http_credentials={"username": "", "password": "a long enough secret"})
        user.drag(120, 20, 155, 60)
        user.name("w" * 100)
        user.saved(1)
        assert user.page.evaluate("document.documentElement.scrollWidth") <= 360
        user.button("Review as crops").click()
        user.find("#crop-class").select_option("red")
        user.sees(".crop", 1)
        assert user.page.evaluate("document.documentElement.scrollWidth") <= 360
        user.page.close()
