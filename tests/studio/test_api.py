import io
import json
import mimetypes
import re
import threading
import zipfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import onnxruntime
from PIL import Image

from boxgraft import Detector, load_dataset
from boxgraft.progress import track
from boxgraft.studio import work

BOX = {"name": "lime", "xyxy": [10, 10, 50, 50]}


def names(answer):
    return {found["name"] for found in answer["detections"]}


def test_detect_gives_what_python_does(api, tiny_detector, shapes):
    [(picture, _, _)] = shapes(["blue", "red"], 1, seed=5)
    answer, found = api.detect(picture, threshold=0.2), tiny_detector.detect(picture, 0.2)
    assert (answer["width"], answer["height"]) == picture.size
    assert [each["name"] for each in answer["detections"]] == found.names != []
    assert np.allclose([each["xyxy"] for each in answer["detections"]], found.xyxy, atol=0.01)
    assert names(api.detect(picture, threshold=0.2, classes=["Red"])) == {"red"}
    assert api.work()["photos"] == []


def test_a_lesson_is_served_and_shown_on_every_photo(api, shapes):
    api.draw(shapes(["lime"], 4))
    [(picture, _, _)] = shapes(["lime"], 1, seed=9)
    unboxed = api.upload(picture)
    assert (api.kinds()["lime"], api.work()["untaught"]) == ("untaught", 4)
    before = api.settled()

    version = api.ok("/learn")["model_version"]
    assert api.kinds() == {"blue": "base", "lime": "taught", "red": "base"}
    assert version == api.get("/health").json()["model_version"] != before["work"]["model_version"]
    assert "lime" in names(api.detect(picture, threshold=0.3))
    news = api.settled()
    assert {found["model_version"] for found in news["found"].values()} == {version}
    assert "lime" in names(news["found"][unboxed])
    quiet = api.get("/work", params={"after": news["revision"]}).json()
    assert (quiet["work"], quiet["found"]) == (None, {})
    assert api.ok("/learn")["model_version"] == version


def test_detection_and_drawing_go_on_during_a_lesson(api, shapes, monkeypatch):
    [(photo, _), *_] = api.draw(shapes(["lime"], 2))
    [(picture, _, _)] = shapes(["lime"], 1)
    begun, release, learn = threading.Event(), threading.Event(), Detector.learn

    def slow(*arguments, **keywords):
        for _ in track(range(1), "Pondering"):
            begun.set()
            release.wait(300)
        return learn(*arguments, **keywords)

    monkeypatch.setattr(Detector, "learn", slow)
    old = api.detect(picture, threshold=0.3)
    with ThreadPoolExecutor() as pool:
        lesson = pool.submit(api.ok, "/learn")
        try:
            assert begun.wait(300)
            assert api.detect(picture, threshold=0.3) == old
            assert api.get("/work").json()["progress"] == {
                "teaching": True,
                "improving": False,
                "doing": "Pondering",
                "done": 0,
                "total": 1,
            }
            api.boxes(photo, [BOX])
        finally:
            release.set()
    assert api.detect(picture)["model_version"] == lesson.result()["model_version"] != old["model_version"]
    assert api.work()["untaught"] == 1


def test_forgetting_and_undoing(api, shapes):
    api.draw(examples := shapes(["lime"], 3))
    picture = examples[0][0]
    base = api.detect(picture, threshold=0.1)
    api.ok("/learn")
    taught = api.detect(picture, threshold=0.1)

    api.ok("/forget", {"name": "LIME"})
    assert api.detect(picture, threshold=0.1)["detections"] == base["detections"] != taught["detections"]
    assert (api.kinds()["lime"], api.work()["undo"], api.work()["untaught"]) == (
        "forgotten",
        "forgetting lime",
        0,
    )
    for path, expected in [("/undo", taught), ("/undo", base), ("/redo", taught)]:
        api.ok(path)
        assert api.detect(picture, threshold=0.1) == expected

    api.ok("/forget", {"name": "red"})
    assert api.post("/redo").json() == {"detail": "there is nothing to redo"}
    assert "red" not in api.shop.state.detector.classes
    api.ok("/learn?afresh=true")
    api.ok("/restore", {"name": "red"})
    assert api.kinds()["red"] == "base"


def test_boxes_are_fitted_and_an_edit_may_be_repeated(api):
    photo = api.upload(Image.new("RGB", (100, 80)))
    drawn = [{"name": " Red ", "xyxy": [120, 60, 20.004, -5]}, {"name": "my_cup", "xyxy": [0, 0, 9, 9]}]
    api.boxes(photo, drawn)
    boxes = api.boxes(photo, [*drawn, {"name": "My Cup", "xyxy": [0, 0, 9, 9]}])
    assert [(box["name"], box["xyxy"]) for box in boxes] == [
        ("red", [20, 0, 100, 60]),
        ("my_cup", [0, 0, 9, 9]),
    ]
    assert api.upload(Image.new("RGB", (100, 80)), "again.png") == photo
    assert api.boxes(photo, remove=drawn[:1]) == api.boxes(photo, remove=drawn[:1]) == boxes[1:]
    assert api.delete(f"/photos/{photo}").status_code == 204
    api.ok("/undo")
    assert api.work()["photos"][0]["boxes"] == boxes[1:]


def test_an_edit_that_was_made_is_not_made_again_nor_in_another_work(api):
    photos = [api.upload(Image.new("RGB", (100, 80), colour)) for colour in ("red", "blue")]
    edit = {"photos": {id: {"add": [BOX]} for id in photos}, "sent": {"tab": "one", "number": 0}}
    assert api.post("/boxes", json=edit, headers={"Boxgraft-Work": "0" * 32}).status_code == 409
    api.ok("/boxes", edit, headers={"Boxgraft-Work": api.work()["id"]})
    assert (api.work()["undo"], api.work()["untaught"]) == ("adding 2 boxes", 2)
    api.ok("/undo")
    api.ok("/boxes", edit)
    assert (api.work()["redo"], api.work()["untaught"]) == ("adding 2 boxes", 0)


def test_a_removed_photo_returns_to_its_place_whatever_came_since(api, shapes):
    ids = [id for id, _ in api.draw(shapes(["lime"], 4))]
    for id in ids[1:3]:
        api.delete(f"/photos/{id}")
    api.ok("/rename", {"name": "lime", "to": "lemon"})
    api.ok(f"/photos/{ids[1]}/restore")
    photos = [(photo["id"], photo["boxes"][0]["name"]) for photo in api.work()["photos"]]
    assert photos == [(ids[place], "lemon") for place in (0, 1, 3)]


def test_a_part_of_a_photo_comes_at_full_size(api):
    picture = Image.new("RGB", (3000, 300), "white")
    picture.paste("black", (2010, 100, 2011, 140))
    path = f"/photos/{api.upload(picture)}"
    part = Image.open(io.BytesIO(api.get(path, params={"part": [2000, 100, 2040, 120]}).content)).convert("L")
    assert part.size == (40, 20)
    assert part.getpixel((10, 10)) < 40 < 215 < part.getpixel((11, 10))
    for part, status in [([0, 0, 9], 422), ([4000, 0, 5000, 9], 400), ([0, 0, "nan", 9], 422)]:
        assert api.get(path, params={"part": part}).status_code == status


def test_a_point_gets_the_box_of_its_object(api, shapes):
    for picture, [box], _ in shapes(["lime"], 2, seed=4):
        point = {"x": (box[0] + box[2]) / 2 + 3, "y": (box[1] + box[3]) / 2}
        boxes = api.get(f"/photos/{api.upload(picture)}/proposals", params=point).json()
        assert work.iou(boxes[0], box) > 0.6
    assert api.get(f"/photos/{api.upload(Image.new('RGB', (3, 2)))}/proposals?x=-5&y=99").json() == []


def test_suggestions_leave_out_what_is_boxed_or_passed(api, shapes):
    api.draw(shapes(["lime"], 1))
    bare = {api.upload(picture) for picture, _, _ in shapes(["red"], 3, seed=1)}
    api.settled()
    first, *others = api.ok("/suggest", {})
    assert {each["photo"] for each in [first, *others]} == bare
    assert first["reason"]
    assert {each["photo"] for each in api.ok("/suggest", {"passed": [first["photo"]]})} == bare - {
        first["photo"]
    }
    assert api.ok("/suggest", {"passed": list(bare)}) == []


def test_a_turned_photo_is_shown_upright(api):
    stored, exif, file = Image.new("RGB", (80, 40), "white"), Image.Exif(), io.BytesIO()
    stored.paste("black", (0, 0, 40, 40))
    exif[0x112] = 6
    stored.save(file, "JPEG", exif=exif)
    photo = api.ok("/photos", files={"image": file.getvalue()})
    shown = Image.open(io.BytesIO(api.get(f"/photos/{photo['id']}?side=40").content)).convert("L")
    assert (photo["width"], photo["height"], shown.size) == (40, 80, (20, 40))
    assert shown.getpixel((10, 5)) < 30 < 225 < shown.getpixel((10, 35))


def test_bad_input_gets_one_line_and_changes_nothing(api, monkeypatch):
    content = api.png(Image.effect_noise((100, 80), 50))
    boxes = "/photos/{}/boxes".format(api.ok("/photos", files={"image": content})["id"])
    monkeypatch.setattr(work, "MOST_PHOTOS", 1)
    before, as_json = api.work(), {"Content-Type": "application/json"}
    for path, request, status, reason in [
        ("/detect", {"files": {"image": b"text"}}, 400, "not an image"),
        ("/detect", {}, 422, "image: Field required"),
        ("/detect?threshold=nan", {"files": {"image": content}}, 422, "threshold"),
        ("/detect?classes=cow", {"files": {"image": content}}, 400, "no class cow"),
        ("/photos", {"files": {"image": ("cut.png", content[:900])}}, 400, "cut.png: the image is damaged"),
        ("/photos", {"files": {"image": api.png(Image.new("L", (9, 9)))}}, 400, "at most 1 photos"),
        ("/photos/none/boxes", {"json": {"add": [BOX]}}, 404, "no photo"),
        (boxes, {"json": {"add": [BOX, BOX | {"xyxy": [200, 0, 300, 9]}]}}, 400, "100x80"),
        (boxes, {"json": {"add": [BOX | {"name": " \u200b"}]}}, 422, "needs a name"),
        (boxes, {"json": {"add": [BOX | {"name": "x" * 257}]}}, 422, "256"),
        (boxes, {"json": BOX}, 422, "not permitted"),
        (
            boxes,
            {"content": json.dumps({"add": [BOX | {"name": "\ud800"}]}), "headers": as_json},
            422,
            "name",
        ),
        (
            boxes,
            {"content": json.dumps({"add": [BOX | {"xyxy": [np.nan] * 4}]}), "headers": as_json},
            422,
            "finite",
        ),
        ("/learn", {}, 400, "nothing to learn"),
        ("/forget", {"json": {"name": "cow"}}, 404, "no class"),
        ("/predict", {"json": {"tasks": [], "label_config": ""}}, 400, "--label-studio"),
    ]:
        response = api.post(path, **request)
        assert response.status_code == status, (path, response.text)
        assert reason in response.json()["detail"]
    assert api.work() == before


def test_a_lost_photo_spoils_only_itself(api, shapes):
    [(lost, _), (kept, _)] = api.draw(shapes(["lime"], 2))
    api.settled()
    api.shop.folder.photo(lost).unlink()
    api.ok("/forget", {"name": "red"})
    found = api.settled()["found"]
    assert "No such file" in found[lost]["problem"]
    assert found[kept]["problem"] is None
    assert lost in api.post("/learn").json()["detail"]
    api.delete(f"/photos/{lost}")
    api.ok("/learn")


def test_the_labels_read_back_whatever_the_photos_were_called(api, shapes, tmp_path):
    assert "no labels yet" in api.get("/download/labels.zip").json()["detail"]
    examples = shapes(["lime", "red"], 5)
    for (picture, boxes, _), name in zip(
        examples, ["a.png", "A.png", "../../up.png", "..", "skipped.png"], strict=True
    ):
        drawn = [] if name == "skipped.png" else [{"name": '<b>"é"', "xyxy": boxes[0]}]
        api.boxes(api.upload(picture, name), [*drawn, {"name": "blue", "xyxy": boxes[1], "wrong": True}])
    with zipfile.ZipFile(io.BytesIO(api.get("/download/labels.zip").content)) as archive:
        assert {"annotations.json", "images/a.png", "images/up.png", "images/photo.png"} < set(
            archive.namelist()
        )
        archive.extractall(tmp_path / "out")
    read = [
        (image.source.read_bytes(), image.xyxy.tolist(), image.names)
        for image in load_dataset(tmp_path / "out")
    ]
    assert sorted(read) == sorted(
        (api.png(picture), [list(boxes[0])], ['<b>"é"']) for picture, boxes, _ in examples[:4]
    )


def test_the_model_downloads_as_it_is_served(api, shapes, tmp_path):
    api.draw(shapes(["lime"], 2))
    api.ok("/learn")
    api.ok("/forget", {"name": "red"})
    (tmp_path / "got").write_bytes(api.get("/download/model.safetensors").content)
    assert Detector.load(tmp_path / "got").classes == ["blue", "lime"]


def test_the_onnx_file_downloads(api):
    response = api.get("/download/model.onnx")
    assert response.status_code == 200, response.text
    assert onnxruntime.InferenceSession(response.content).get_outputs()


def test_the_manual_s_example_runs(api, shapes, tmp_path, monkeypatch):
    [example] = re.findall(
        r"```python\n(.*?)```", (Path(__file__).parents[2] / "docs/serving.md").read_text(), re.S
    )
    monkeypatch.chdir(tmp_path)
    shapes(["lime"], 1)[0][0].save("yard.jpg")
    exec(example.replace("http://127.0.0.1:9090", str(api.base_url)), {})
    assert api.kinds()["raccoon"] == "taught"


def test_the_page_s_types_do_not_come_from_the_system(api, monkeypatch):
    mimetypes.init()
    for suffix in (".html", ".js", ".css", ".svg"):
        monkeypatch.setitem(mimetypes.types_map, suffix, "text/plain")
    paths = ["/", "/page/main.js", "/page/style.css", "/page/icon.svg"]
    types = [api.get(path).headers["content-type"].partition(";")[0] for path in paths]
    assert types == ["text/html", "text/javascript", "text/css", "image/svg+xml"]


def test_every_route_is_described(api):
    paths = api.get("/openapi.json").json()["paths"]
    assert {"/detect", "/learn", "/classes", "/health", "/predict"} < set(paths)
    for operation in (operation for path in paths.values() for operation in path.values()):
        assert operation["description"]
        answers = operation["responses"].values()
        assert all(
            each["content"]["application/json"]["schema"]
            for each in answers
            if "application/json" in each.get("content", {})
        )
