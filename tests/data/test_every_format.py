"""What must hold whichever tool made the labels."""

import random

import numpy as np
import pytest
from PIL import Image

from boxgraft.data import FORMATS, Finding, load_image
from boxgraft.errors import BoxgraftError

CAT, DOG = ("cat", 10, 20, 50, 60), ("dog", 30, 8, 90, 40)
CLEAN = {"a.jpg": [CAT, DOG], "b.png": [DOG]}
SIZELESS = ("yolo", "createml", "via", "kitti", "dota")


def test_a_clean_set_is_recognised_and_needs_no_remark(folder, format):
    folder.label(format, CLEAN)
    assert folder.read() == CLEAN
    assert (folder.load().summary.headline, folder.findings()) == (f"2 images, 3 boxes; {format}", {})


@pytest.mark.parametrize("seed", range(4))
def test_random_boxes_and_names_read_back(folder, format, seed):
    chance = random.Random(seed)
    names = ["猫", "قطة", "traffic light", "<b>&", '"a", b', "../x", "no", "007", "[red]", "#1", "a;b"]

    def box():
        x, y = chance.randrange(0, 160) / 2, chance.randrange(0, 120) / 2
        return chance.choice(names), x, y, x + chance.randrange(4, 40) / 2, y + chance.randrange(4, 40) / 2

    boxes = {
        f"é {n}.v1.jpg": [box() for _ in range(chance.randrange(n > 0, 6) if n else 3)] for n in range(4)
    }
    folder.label(format, boxes)
    assert folder.read() == boxes


@pytest.mark.parametrize(
    ("given", "expected", "finding"),
    [
        (("cat", 60, 20, 110, 60), [("cat", 60, 20, 100, 60)], "CLIPPED"),
        (("cat", -1, -3, 20, 60), [("cat", 0, 0, 20, 60)], "CLIPPED"),
        (("cat", 20, 20, 20, 60), [], "NO_AREA"),
        (("cat", 104, 20, 120, 60), [], "OUTSIDE"),
        (CAT, [], "REPEATED"),
        (("Cat ", 1, 2, 30, 40), [("cat", 1, 2, 30, 40)], "RESPELLED"),
    ],
)
def test_faults_are_mended_and_counted(folder, format, given, expected, finding):
    folder.label(format, {"a.jpg": [CAT, given], "b.jpg": [CAT]})
    assert folder.read() == {"a.jpg": [CAT, *expected], "b.jpg": [CAT]}
    assert folder.findings() == {finding: 1}
    [place] = folder.load().summary.findings[Finding[finding]]
    assert finding == "RESPELLED" or "a." in place


def test_swapped_corners_are_reordered(folder, format):
    folder.label(format, {"a.jpg": [("cat", 50, 60, 10, 20)]})
    assert folder.read() == {"a.jpg": [CAT]}
    assert folder.findings() == ({} if format in ("labelme", "dota") else {"REORDERED": 1})


@pytest.mark.parametrize("orientation", range(1, 9))
@pytest.mark.parametrize("frame", ["upright", "stored"])
def test_boxes_follow_the_object_in_a_rotated_photo(folder, format, orientation, frame):
    stored, exif = Image.new("RGB", (100, 80)), Image.Exif()
    stored.paste("white", (10, 20, 50, 30))
    exif[0x0112] = orientation
    stored.save(folder.path / "a.png", exif=exif)
    upright = load_image(folder.path / "a.png")
    # Only a stated size that is sideways can tell that the labels are.
    seen = stored if frame == "stored" and orientation > 4 and format not in SIZELESS else upright
    folder.export(format, {"a.png": (seen.size, [("cat", *seen.getbbox())])})
    assert folder.read() == {"a.png": [("cat", *upright.getbbox())]}
    assert folder.findings() == ({"TURNED": 1} if seen is stored else {})


@pytest.mark.parametrize("format", ["yolo", *(format for format in FORMATS if format not in SIZELESS)])
def test_a_resized_image_has_its_boxes_scaled(folder, format):
    folder.image("a.jpg")
    folder.export(format, {"a.jpg": ((1000, 800), [("cat", 100, 200, 500, 600)])})
    assert folder.read() == {"a.jpg": [CAT]}
    assert folder.findings() == ({} if format == "yolo" else {"SCALED": 1})


@pytest.mark.parametrize("format", ["coco", "voc", "labelme", "cvat", "csv"])
def test_a_stated_size_of_zero_is_the_images(folder, format):
    folder.image("a.jpg")
    folder.export(format, {"a.jpg": ((0, 0), [CAT])})
    assert folder.read() == {"a.jpg": [CAT]}


@pytest.mark.parametrize("format", ["coco", "voc", "labelme", "cvat", "label-studio", "csv"])
@pytest.mark.parametrize("stated", [(100, 100), (80, 100)])
def test_an_image_of_another_shape_is_left_out_by_name(folder, format, stated):
    folder.image("a.jpg", "odd.jpg")
    folder.export(format, {"a.jpg": ((100, 80), [CAT]), "odd.jpg": (stated, [CAT])})
    assert folder.read() == {"a.jpg": [CAT]}
    [place] = folder.load().summary.findings[Finding.WRONG_SIZE]
    assert "odd" in place and "100x80 found" in place


def test_empty_and_unlabelled_pictures_are_told_apart(folder, format):
    folder.label(format, {"a.jpg": [CAT], "empty.jpg": []})
    folder.image("unlabelled.jpg")
    assert folder.read() == {"a.jpg": [CAT], "empty.jpg": []}
    summary = folder.load().summary
    assert (summary.empty, summary.unlabelled) == (1, 1)


def test_a_set_of_empty_pictures_is_valid(folder, format):
    folder.label(format, {"a.jpg": [], "b.jpg": []})
    assert folder.read() == {"a.jpg": [], "b.jpg": []}
    assert folder.load().classes == []


def test_windows_and_mac_leftovers_change_nothing(folder, format):
    for file in folder.label(format, CLEAN):
        file.write_bytes(b"\xef\xbb\xbf" + file.read_bytes().replace(b"\n", b"\r\n\r\n"))
        folder.write(f"._{file.name}", b"\x00\x05\x16\x07")
        folder.write(f"__MACOSX/{file.name}", file.read_bytes())
    folder.write("._a.jpg", b"\x00\x05\x16\x07")
    folder.write("README.txt", "Photos of 2 pets")
    assert folder.read() == CLEAN
    assert folder.findings() == {}


@pytest.mark.parametrize(
    ("images", "labels"),
    [("images/", "labels/"), ("JPEGImages/", "Annotations/"), ("pics/", ""), ("", "ann/")],
)
def test_images_are_found_from_the_labels_place(folder, format, images, labels):
    folder.image(f"{images}A.JPG")
    folder.export(format, {"a.png": ((100, 80), [CAT])}, under=labels)
    assert folder.read() == folder.read(labels) == {f"{images}A.JPG": [CAT]}


def test_images_of_one_name_keep_their_own_labels(folder, format):
    folder.label(format, {"1.jpg": [CAT]}, under="monday/")
    folder.label(format, {"1.jpg": [DOG]}, under="tuesday/")
    assert folder.read() == {"monday/1.jpg": [CAT], "tuesday/1.jpg": [DOG]}


def test_labels_of_a_lost_image_do_not_fall_to_its_namesake(folder, format):
    folder.label(format, {"1.jpg": [CAT], "2.jpg": [CAT]}, under="monday/")
    folder.label(format, {"3.jpg": [DOG]}, under="tuesday/")
    (folder.path / "monday/1.jpg").rename(folder.path / "tuesday/1.jpg")
    assert folder.read() == {"monday/2.jpg": [CAT], "tuesday/3.jpg": [DOG]}
    assert folder.findings() == {"MISSING": 1, "UNLABELLED": 1}


def test_with_no_images_the_error_says_what_was_tried(folder, format):
    folder.export(format, {"holiday.jpg": ((100, 80), [CAT])})
    assert "looked for" in folder.refusal() and "holiday" in folder.refusal()


def test_an_unreadable_image_is_left_out_by_name(folder, format):
    folder.label(format, CLEAN)
    folder.write("b.png", "<html>404</html>")
    assert list(folder.read()) == ["a.jpg"]
    assert "b.png: not an image" in str(folder.load().summary)


def test_splits_are_folders(folder, format):
    for split, box in (("train", CAT), ("valid", DOG)):
        folder.label(format, {"1.jpg": [box]}, under=f"{split}/")
    assert (
        folder.read() == folder.read("train") == folder.read("train", split="train") == {"train/1.jpg": [CAT]}
    )
    assert folder.read(split="Validation") == folder.read(prefer=("test", "val")) == {"valid/1.jpg": [DOG]}
    assert len(folder.read(split="all")) == 2
    assert "its splits are train, val" in folder.refusal(split="test")


def test_damaged_labels_give_a_result_or_a_clear_error(folder, format):
    file = folder.label(format, {"a.jpg": [CAT, DOG]})[-1]
    content, chance = file.read_bytes(), random.Random(0)
    for _ in range(100):
        start = chance.randrange(len(content))
        scrap = chance.choice([b"", b"-", b"1e999", b"nan", b"null", b"[", b'"', b"\xff", b"\0", b"9" * 40])
        file.write_bytes(content[:start] + scrap + content[start + chance.randrange(4) :])
        try:
            dataset = folder.load()
        except BoxgraftError as error:
            assert "\n" not in str(error)
        else:
            [image] = dataset
            assert np.all((image.xyxy >= 0) & (image.xyxy <= (100, 80, 100, 80)))
            assert np.all(image.xyxy[:, 2:] > image.xyxy[:, :2])
