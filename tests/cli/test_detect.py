import json
from pathlib import Path

import av
import numpy as np
import pytest
from PIL import Image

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


def test_video(detect):
    with av.open("clip.mp4", "w") as container:
        stream = container.add_stream("mpeg4", rate=10, width=128, height=96)
        for _ in range(5):
            container.mux(stream.encode(av.VideoFrame.from_image(Image.open("photos/0.png"))))
        container.mux(stream.encode(None))
    printed = lines(detect("clip.mp4", "--json", "--every", 2, "--draw", "out"))
    assert [line["frame"] for line in printed] == [0, 2, 4]
    assert [line["seconds"] for line in printed] == pytest.approx([0, 0.2, 0.4])
    with av.open("out/clip.mp4") as drawn:
        assert len(list(drawn.decode(video=0))) == 3
