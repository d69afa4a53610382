"""`--photos` and `--labels` on a work folder that is in use."""

import shutil

import pytest

from boxgraft import load_dataset
from boxgraft.studio import importing

LEFT, RIGHT = [10, 10, 50, 50], [90, 60, 130, 100]


@pytest.fixture
def folder(tmp_path, shapes):
    (folder := tmp_path / "set").mkdir()
    for name, (picture, _, _) in zip("ab", shapes(["lime"], 2), strict=True):
        picture.save(folder / f"{name}.png")
    return folder


@pytest.fixture
def label(api, folder):
    """Writes rows of a photo, a name and a box, imports them, and returns what was told."""

    def run(*rows):
        lines = [f"{file}.png,{name},{str(box)[1:-1]}" for file, name, box in rows]
        (folder / "labels.csv").write_text("\n".join(["filename,class,xmin,ymin,xmax,ymax", *lines]))
        return importing.bring_in(api.shop, [], load_dataset(folder))

    return run


def boxes(api):
    return [
        (photo["name"][0], box["name"], box["xyxy"])
        for photo in api.work()["photos"]
        for box in photo["boxes"]
    ]


def test_labels_reach_photos_that_came_first(api, folder, label):
    assert importing.bring_in(api.shop, [folder], None) == ["Photos added: 2."]
    rows = [("a", "lime", LEFT), ("b", "lime", RIGHT)]
    assert label(*rows) == ["Boxes added: 2."]
    assert label(*rows) == importing.bring_in(api.shop, [folder], None) == []
    assert boxes(api) == rows


def test_a_second_set_adds_to_the_first_and_a_corrected_label_replaces_its_box(api, label):
    label(("a", "lime", LEFT))
    label(("a", "cup", RIGHT))
    for corrected in (("a", "lemon", [10, 10, 52, 52]), ("a", "lime", LEFT)):
        assert label(corrected) == [f"{importing.CORRECTED}: 1."]
        assert boxes(api) == [("a", "cup", RIGHT), corrected]


def test_what_was_done_on_the_page_stands(api, folder, label):
    rows = [("a", "lime", LEFT), ("b", "lime", RIGHT)]
    label(*rows)
    first, second = api.work()["photos"]
    api.boxes(first["id"], [{"name": "mug", "xyxy": [91, 61, 130, 100]}], first["boxes"])
    api.delete(f"/photos/{second['id']}")
    assert label(*rows, ("a", "cup", RIGHT)) == [f"{importing.REMOVED}: 1.", f"{importing.EDITED}: 2."]
    assert importing.bring_in(api.shop, [folder], None) == [f"{importing.REMOVED}: 1."]
    assert boxes(api) == [("a", "mug", [91, 61, 130, 100])]

    api.ok("/photos", files={"image": ("b.png", (folder / "b.png").read_bytes())})
    label(*rows)
    assert boxes(api)[1:] == rows[1:]


def test_copies_of_a_photo_pool_their_labels(api, folder, label):
    shutil.copy(folder / "a.png", folder / "b.png")
    label(("a", "lime", LEFT), ("b", "cup", RIGHT))
    assert boxes(api) == [("a", "lime", LEFT), ("a", "cup", RIGHT)]


def test_an_image_that_has_no_file_comes_in(api, shapes):
    [(_, [box], _)] = examples = shapes(["lime"], 1)
    importing.bring_in(api.shop, [], load_dataset(examples))
    assert boxes(api) == [("1", "lime", list(box))]


def test_a_box_deleted_under_format_1_stays_deleted(api, label):
    rows = [("a", "lime", LEFT), ("a", "cup", RIGHT), ("b", "lime", LEFT)]
    label(*rows)
    first, second = api.work()["photos"]
    api.boxes(first["id"], remove=first["boxes"][1:])
    api.boxes(second["id"], [{"name": "mug", "xyxy": RIGHT}], second["boxes"])
    api.shop.edit(None, lambda work: work.but(format=1, imported={}).upgraded())
    label(*rows)
    assert boxes(api) == [rows[0], ("b", "mug", RIGHT), rows[2]]
