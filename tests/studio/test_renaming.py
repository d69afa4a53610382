"""Renaming and merging classes."""

from boxgraft import Detector


def rename(api, name, to):
    api.ok("/rename", {"name": name, "to": to})


def scores(api, picture):
    return {
        found["name"]: found["score"] for found in reversed(api.detect(picture, threshold=0.1)["detections"])
    }


def test_a_renamed_class_keeps_its_boxes_and_what_it_learned(serving, shapes, tmp_path):
    picture = shapes(["lime", "red"], 1, seed=9)[0][0]
    with serving() as api:
        api.draw(shapes(["lime"], 3))
        api.ok("/learn")
        before = scores(api, picture)
        rename(api, "LIME", "Lime")
        rename(api, "red", "cherry")
    with serving() as api:
        after = scores(api, picture)
        assert (after["Lime"], after["cherry"]) == (before["lime"], before["red"])
        assert (api.work()["untaught"], api.work()["photos"][0]["boxes"][0]["name"]) == (0, "Lime")
        api.ok("/learn?afresh=true")
        (tmp_path / "got").write_bytes(api.get("/download/model.safetensors").content)
    assert sorted(Detector.load(tmp_path / "got").classes) == ["Lime", "blue", "cherry"]


def test_merged_classes_are_learned_as_one_and_undo_parts_them(api, shapes):
    api.draw(shapes(["lime", "yellow"], 2))
    api.ok("/learn")
    before = api.work()
    rename(api, "yellow", "Lime")
    assert (api.work()["undo"], api.work()["untaught"]) == ("merging yellow into lime", 4)
    assert api.kinds() == {"blue": "base", "lime": "taught", "red": "base"}
    api.ok("/learn")
    assert [lesson["boxes"] for lesson in api.shop.state.detector.describe()["lessons"]] == [{"lime": 4}]
    api.ok("/undo")
    api.ok("/undo")
    assert api.work() == before | {"redo": "merging yellow into lime"}


def test_a_base_class_that_is_merged_is_still_found(api, shapes):
    api.draw(shapes(["lime"], 2))
    api.ok("/learn")
    rename(api, "red", "lime")
    api.ok("/learn")
    assert api.shop.state.detector.base_classes == ["blue", "lime"]
    assert "lime" in scores(api, shapes(["red"], 1)[0][0])


def test_what_can_t_be_merged_is_refused(api, shapes):
    api.draw(shapes(["lime", "yellow"], 1))
    api.ok("/forget", {"name": "yellow"})
    before = api.work()
    for name, to, reason in [
        ("red", "blue", "both classes of the base"),
        ("lime", "yellow", "restore it first"),
        ("cow", "lime", "no class"),
        ("lime", " ", "needs a name"),
    ]:
        assert reason in api.post("/rename", json={"name": name, "to": to}).json()["detail"]
    assert api.work() == before
