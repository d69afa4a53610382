import csv
import json
from pathlib import Path

import av
import numpy as np
import pytest
from PIL import Image

from boxgraft import Detections, Detector
from boxgraft.data import load_dataset


@pytest.fixture
def detect(cli, tiny_model, photos):
    """Detects with a threshold low enough that there are always boxes."""
    photos()
    return lambda *arguments: cli("detect", tiny_model, *arguments, "--threshold", 0)


def lines(outcome):
    return [json.loads(line) for line in outcome.out.splitlines()]


def test_json_has_a_line_for_each_image_with_what_python_finds(detect, tiny_detector):
    outcome = detect("photos", "--json")
    assert (outcome.status, outcome.err) == (0, "")
    assert [line["image"] for line in lines(outcome)] == [f"photos/{i}.png" for i in range(3)]
    for line in lines(outcome):
        found = tiny_detector.detect(line["image"], threshold=0)
        assert len(found) > 0
        assert [box["name"] for box in line["detections"]] == found.names
        np.testing.assert_allclose([box["score"] for box in line["detections"]], found.scores, atol=1e-4)
        np.testing.assert_allclose([box["xyxy"] for box in line["detections"]], found.xyxy, atol=0.01)


def test_threshold_and_classes(cli, detect, tiny_model, shapes):
    def names(*flags):
        (line,) = lines(detect("both.png", "--json", *flags))
        return {box["name"] for box in line["detections"]}

    shapes(["blue", "red"])[0][0].save("both.png")
    assert (names(), names("--classes", "Red")) == ({"blue", "red"}, {"red"})
    assert cli("detect", tiny_model, "both.png", "--threshold", 1).out == "both.png: nothing\n"
    assert detect("photos", "--classes", "unicorn").refused("unicorn")


def test_an_unreadable_image_is_reported_and_skipped(detect):
    Path("photos/1.png").write_bytes(b"not a picture")
    outcome = detect("photos", "--json", "--csv", "found.csv")
    assert outcome.status == 3
    assert [line["image"] for line in lines(outcome)] == ["photos/0.png", "photos/2.png"]
    assert "photos/1.png" in outcome.err
    assert len(load_dataset("found.csv")) == 2


@pytest.mark.parametrize(
    ("flag", "out"), [("--coco", "a.json"), ("--csv", "a.csv"), ("--voc", "a"), ("--yolo", "a")]
)
def test_labels_read_back_and_are_replaced_only_on_request(detect, flag, out):
    printed = lines(detect("photos", "--json", flag, out))
    for image, line in zip(load_dataset(out), printed, strict=True):
        assert image.names == [box["name"] for box in line["detections"]]
        np.testing.assert_allclose(image.xyxy, [box["xyxy"] for box in line["detections"]], atol=0.02)
    assert detect("photos", flag, out).refused("--overwrite")
    assert detect("photos", flag, out, "--overwrite").status == 0


def test_drawings_are_not_taken_for_input_on_the_next_run(detect):
    for _ in range(2):
        assert len(detect("photos", "--draw", "photos/drawn").out.splitlines()) == 3
    assert sorted(path.name for path in Path("photos/drawn").iterdir()) == ["0.png", "1.png", "2.png"]


def test_drawings_never_replace_the_input(detect):
    original = Path("photos/0.png").read_bytes()
    assert detect("photos", "--draw", "photos", "--overwrite").refused("one of the inputs")
    assert Path("photos/0.png").read_bytes() == original


def test_video(detect, film):
    film("clip.mp4", [Image.open("photos/0.png")] * 5)
    printed = lines(detect("clip.mp4", "--json", "--every", 2, "--draw", "out"))
    assert [line["frame"] for line in printed] == [0, 2, 4]
    assert [line["seconds"] for line in printed] == pytest.approx([0, 0.2, 0.4])
    with av.open("out/clip.mp4") as drawn:
        assert len(list(drawn.decode(video=0))) == 3


@pytest.fixture
def staged(cli, tiny_model, monkeypatch):
    """Detects with a stand-in that finds `scenes` in turn: lists of a name, a score and a left edge."""

    def call(scenes, *arguments):
        turns = iter(scenes)

        def detect(self, image, threshold, classes):
            scene = [one for one in next(turns) if one[1] >= threshold and one[0] in (classes or [one[0]])]
            xyxy = np.array([(x, 10, x + 30, 50) for _, _, x in scene], "f").reshape(-1, 4)
            return Detections(xyxy, np.array([one[1] for one in scene], "f"), [one[0] for one in scene])

        with monkeypatch.context() as patch:
            patch.setattr(Detector, "detect", detect)
            patch.setattr("boxgraft.runtime.threads.overlapped", map)
            return cli("detect", tiny_model, *arguments)

    return call


def table(path):
    return list(csv.reader(Path(path).read_text().splitlines()))


def test_counts(staged, photos):
    scenes = [[("red", 0.9, 0), ("=blue", 0.8, 40), ("red", 0.7, 80)], [], [("red", 0.9, 0)]]
    photos()
    done = staged(scenes, "photos", "--count", "--csv", "counts.csv")
    rows = ["photos/0.png 1 2 3", "photos/1.png 0 0 0", "photos/2.png 0 1 1", "total 1 3 4"]
    assert [" ".join(line.split()) for line in done.out.splitlines()] == ["image =blue red total", *rows]
    assert list(map(" ".join, table("counts.csv"))) == ["image '=blue red total", *rows]
    assert staged(scenes, "photos", "--count", "--csv", "counts.csv").refused("--overwrite")
    assert staged(scenes, "photos", "--count", "--classes", "Blue").out.split()[:3] == [
        "image",
        "blue",
        "total",
    ]
    assert lines(staged(scenes, "photos", "--count", "--json"))[2] == {
        "image": "photos/2.png",
        "counts": {"red": 1},
    }


def test_crops_stay_in_their_folder_whatever_a_class_is_called(staged, photos):
    names = ["..", "../up", "/a\\b", "nul", ".x.", "猫" * 200, "猫" * 201, "red"]
    scene = [(name, 0.9, 5 * place) for place, name in enumerate(names)]
    photos(count=1)
    for _ in range(2):
        assert staged([scene], "photos", "--crops", "photos/crops").status == 0
    crops = list(Path().rglob("*.jpg"))
    assert len({crop.parent for crop in crops if crop.parent.parent == Path("photos/crops")}) == len(names)
    assert Image.open("photos/crops/red/0_8.jpg").size == (30, 40)
    Path("photos/crops/red/0_8.jpg").write_text("theirs")
    assert staged([], "photos", "--crops", "photos/crops").refused("--overwrite")


def test_only_the_taught_classes(cli, detect, tiny_detector):
    assert detect("photos", "--taught").refused("has none")
    tiny_detector.learn("photos", steps=0).save("m")
    printed = lines(cli("detect", "m", "photos", "--taught", "--json", "--threshold", 0))
    assert {box["name"] for line in printed for box in line["detections"]} == {"blob"}


def test_tracks_reach_every_output(staged, film, photos):
    film("clip.mp4", [Image.new("RGB", (128, 96))] * 4)
    scenes = [[("red", 0.9, 0), ("blue", 0.6 + step / 10, 80)] for step in range(4)]
    scenes[1][0] = ("blue", 0.3, 0)
    outputs = ["--csv", "a.csv", "--draw", "out", "--crops", "crops"]
    done = staged(scenes, "clip.mp4", "--track", "--json", *outputs)
    tracks = {(1, "red"), (2, "blue")}
    assert [{(one["id"], one["name"]) for one in line["detections"]} for line in lines(done)] == [tracks] * 4
    heading, *rows = table("a.csv")
    assert heading[-3:] == ["frame", "seconds", "id"]
    assert len(rows) == 8 and {(row[0], int(row[-1]), row[3]) for row in rows} == {
        ("clip.mp4", *one) for one in tracks
    }
    assert sorted(map(str, Path().rglob("*.jpg"))) == ["crops/blue/clip_id2.jpg", "crops/red/clip_id1.jpg"]
    assert staged(scenes, "clip.mp4", "--track", "--classes", "red").out.splitlines()[-2:] == [
        "clip.mp4, frame 3: red #1",
        "clip.mp4, distinct objects: 1 red",
    ]
    assert staged(scenes, "clip.mp4", "--track", "--count").out.split()[4:8] == ["clip.mp4", "1", "1", "2"]
    assert staged(scenes, photos(), "--track").refused("needs a video")
