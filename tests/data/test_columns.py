"""What the numbers of a row mean is judged from the whole set."""

import math
import random

import numpy as np
import pytest

from boxgraft.errors import BoxgraftError

WIDTH, HEIGHT = 100, 80


@pytest.fixture(autouse=True)
def names(folder):
    folder.write("classes.txt", "cat\n")


def thing(chance, number):
    """One object as each kind of column would give it, and the bounds in pixels that each kind implies."""
    w, h = chance.uniform(0.05, 0.3), chance.uniform(0.05, 0.3)
    x, y = chance.uniform(w / 2, 1 - w / 2), chance.uniform(h / 2, 1 - h / 2)
    turn = chance.uniform(-1.5, 1.5)
    cos, sin = math.cos(turn), math.sin(turn)
    offsets = np.array([[-w, -h], [w, -h], [w, h], [-w, h]]) * (WIDTH, HEIGHT) / 2
    turned = offsets @ [[cos, sin], [-sin, cos]] / (WIDTH, HEIGHT) + (x, y)

    def ring(count):
        angles = np.sort([chance.uniform(0, 2 * math.pi) for _ in range(count)])
        return np.stack([x + w / 2 * np.cos(angles), y + h / 2 * np.sin(angles)], axis=1)

    joints = [[x + chance.uniform(-w, w) / 2, y + chance.uniform(-h, h) / 2] for _ in range(4)]
    return {
        "box": [x, y, w, h],
        "corners": [x - w / 2, y - h / 2, x + w / 2, y + h / 2],
        "top-left": [x - w / 2, y - h / 2, w, h],
        "score": [chance.uniform(0.25, 0.99)],
        "id": [number + 1],
        "some-ids": [number + 1] * (number % 2),
        "degrees": [math.degrees(turn)],
        "radians": [turn],
        "oriented": turned,
        "polygon": ring(chance.randrange(4, 12)),
        "quadrilateral": ring(4),
        "keypoints": joints,
        "visible-keypoints": [[*joint, 2] for joint in joints[1:]] + [[0, 0, 0]],
        "scored-keypoints": [[*joint, chance.random()] for joint in joints],
    }


def bounds(one, kinds):
    outline = next((kind for kind in kinds if kind in ("polygon", "quadrilateral")), "corners")
    points = np.reshape(
        one["oriented" if {"degrees", "radians", "oriented"} & {*kinds} else outline], (-1, 2)
    )
    return np.r_[points.min(axis=0), points.max(axis=0)].clip(0, 1) * (WIDTH, HEIGHT, WIDTH, HEIGHT)


LAYOUTS = (
    "box, corners, box score, score box, corners score, box id, id box, box some-ids, box score id,"
    " box score some-ids, box degrees, box radians, box degrees score, box radians score, box keypoints,"
    " box keypoints score, box visible-keypoints, box visible-keypoints some-ids,"
    " box scored-keypoints score id, polygon, polygon score, score polygon, polygon id, polygon some-ids,"
    " polygon score id, quadrilateral, quadrilateral score,"
    " oriented, oriented score, score oriented, oriented some-ids, oriented score id"
)


@pytest.mark.parametrize("layout", LAYOUTS.split(", "))
@pytest.mark.parametrize("seed", range(2))
def test_the_layout_is_found(folder, layout, seed):
    chance, kinds, expected = random.Random(seed), layout.split(), []
    for image in range(3):
        things = [thing(chance, number) for number in range(5)]
        rows = (" ".join(f"{value:g}" for kind in kinds for value in np.ravel(one[kind])) for one in things)
        folder.image(f"{image}.jpg")
        folder.write(f"{image}.txt", "".join(f"0 {row}\n" for row in rows))
        expected += [bounds(one, kinds) for one in things]
    assert np.concatenate([image.xyxy for image in folder.load()]) == pytest.approx(
        np.array(expected), abs=0.01
    )


@pytest.mark.parametrize(
    ("row", "box"),
    [
        ("0.5 0.5 0.4 0.25 90", (40, 20, 60, 60)),
        ("0.5 0.5 0.4 0.25 -1.570796", (40, 20, 60, 60)),
        ("0.5 0.5 0.4 0.25 7", (30, 30, 70, 50)),
        ("0.5 0.5 0.4 0.25 0", (30, 30, 70, 50)),
        ("0.5 0.5 0.4 0.25 0.9 1", (30, 30, 70, 50)),
        ("0.9 0.5 0.5 0.4 0.25", (30, 30, 70, 50)),
        ("0.4 0.5 0.6 0.5 0.6 1 0.4 1", (40, 40, 60, 80)),
    ],
)
def test_one_row_may_be_enough(folder, row, box):
    folder.image("a.jpg")
    folder.write("a.txt", f"0 {row}")
    assert folder.read() == {"a.jpg": [("cat", *box)]}


@pytest.mark.parametrize(
    ("row", "readings"),
    [
        ("0.5 0.5 0.4 0.25 0.3", {"cxcywh,score": (30, 30, 70, 50), "score,cxcywh": (37.5, 20, 62.5, 44)}),
        (
            "0.5 0.5 0.4 0.25 133",
            {"cxcywh,id": (30, 30, 70, 50), "cxcywh,degrees": (29.05, 18.55, 70.95, 61.45)},
        ),
    ],
)
def test_two_readings_are_named_and_either_can_be_asked_for(folder, row, readings):
    folder.image("a.jpg")
    folder.write("a.txt", f"0 {row}")
    for reading, box in readings.items():
        assert f"--format yolo:{reading}" in folder.refusal()
        assert folder.read(format=f"yolo:{reading}") == {"a.jpg": [("cat", *box)]}
    assert "has no reading 'x'" in folder.refusal(format="yolo:x")


def test_another_split_can_settle_the_layout(folder):
    folder.image("train/a.jpg", "val/a.jpg")
    folder.write("train/a.txt", "0 0.3 0.5 0.5 0.4 0.25")
    folder.write("val/a.txt", "0 0.95 0.5 0.5 0.4 0.25")
    assert folder.read() == {"train/a.jpg": [("cat", 30, 30, 70, 50)]}


def test_a_reading_that_breaks_most_boxes_is_refused(folder):
    folder.image("a.jpg")
    folder.write("a.txt", "".join(f"0 0.9 0.{n} 0.8 0.1\n" for n in range(2, 8)))
    assert "100% of the set's boxes" in folder.refusal()
    assert folder.findings(format="yolo:cxcywh") == {"CLIPPED": 6}


def test_rows_that_share_no_layout_name_the_odd_one(folder):
    folder.image("a.jpg")
    folder.write("a.txt", "0 .1 .1 .3 .1 .2 .3\n0 .5 .5 .7 .5 .6 .7\n0 .1 .6 .3 .6 .2 .8 .1 .7 .3")
    assert "a.txt, line 3: found 10 values" in folder.refusal()


@pytest.mark.parametrize("format", ["coco", "huggingface"])
@pytest.mark.parametrize("count", [2, 20])
def test_corners_in_place_of_sizes_are_never_read_as_sizes(folder, format, count):
    boxes = [("cat", 50 + n, 40, 75 + n, 70) for n in range(count)]
    folder.label(format, {"a.jpg": [(name, x0, y0, x0 + x1, y0 + y1) for name, x0, y0, x1, y1 in boxes]})
    try:
        assert folder.read() == {"a.jpg": boxes}
    except BoxgraftError as error:
        assert count < 20 and f"--format {format}:xyxy" in str(error)
    assert folder.read(format=f"{format}:xyxy") == {"a.jpg": boxes}
    assert folder.findings(format=f"{format}:xywh")["CLIPPED"] == count
