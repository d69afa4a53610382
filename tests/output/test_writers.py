"""Streaming over inputs, and writing what was found in them."""

import csv
from fractions import Fraction
from pathlib import Path

import av
import numpy as np
import pytest
from PIL import Image
from pycocotools.coco import COCO

from boxgraft.data import Inputs, load_dataset
from boxgraft.errors import BoxgraftError
from boxgraft.output import LABEL_FORMATS, PictureWriter, draw_labels, label_writer
from boxgraft.structures import Detections

NAMES = ["=1+1", "'=x", "-a", "<b>&amp;", "../x", "[red]", "猫", 'a, "b"', "no", "007"]
every_format = pytest.mark.parametrize("format", LABEL_FORMATS)


@pytest.fixture(autouse=True)
def inside(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def images(*names):
    for name in names:
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Image.new("RGB", (100, 80), "grey").save(name)


def film(name, frames=6, rotation=0, mirrored=False):
    with av.open(name, "w") as container:
        stream = container.add_stream("mpeg4", rate=Fraction(10))
        stream.codec_context.width, stream.codec_context.height = 100, 80
        if rotation or mirrored:
            stream.set_display_rotation(rotation, hflip=mirrored)
        picture = Image.new("RGB", (100, 80))
        picture.paste("white", (0, 0, 30, 30))
        for _ in range(frames):
            container.mux(stream.encode(av.VideoFrame.from_image(picture)))
        container.mux(stream.encode(None))


def detections(seed, count):
    chance = np.random.default_rng(seed)
    corner = chance.uniform(0, 40, (count, 2))
    xyxy = np.hstack([corner, corner + chance.uniform(2, 40, (count, 2))])
    return Detections(xyxy.astype("f"), chance.random(count, "f"), NAMES[:count])


def write(writer):
    """Give each picture its own detections, and the second none."""
    given = {}
    with writer:
        for number, frame in enumerate(writer.inputs):
            given[frame.path.resolve()] = found = detections(number, 0 if number == 1 else len(NAMES))
            writer.add(frame, found)
    return given


def assert_reads_back(path, given):
    dataset = load_dataset(path)
    assert not dataset.summary.findings
    assert sorted(image.source.resolve() for image in dataset) == sorted(given)
    for image in dataset:
        assert image.names == given[image.source.resolve()].names
        np.testing.assert_allclose(image.xyxy, given[image.source.resolve()].xyxy, atol=0.011)


@every_format
@pytest.mark.parametrize(
    ("paths", "out", "dataset"),
    [
        (["set/images"], "out", "out"),
        (["set/images/a", "set/images/b"], "deep/er", "deep/er"),
        (["set/images"], "set/images", "set/images"),
        (["set/images"], "set/labels", "set"),
    ],
)
def test_labels_read_back_as_the_same_boxes(format, paths, out, dataset):
    images(*(f"set/images/{name}" for name in ("a/1.jpg", "a/1.png", "a/=é v1.2.jpg", "b/1.jpg")))
    given = write(label_writer(format, out, Inputs(paths), NAMES))
    assert len(given) == 4
    assert_reads_back(dataset, given)


@every_format
def test_boxes_that_reach_past_the_image_are_written_inside_it(format):
    images("a.png")
    found = Detections(np.array([[-3, 5, 104, 60], [101, 5, 120, 60]], "f"), np.ones(2, "f"), ["no", "no"])
    with label_writer(format, Path("out"), Inputs([Path("a.png")]), NAMES) as writer:
        writer.add(next(iter(writer.inputs)), found)
    assert_reads_back(".", {Path("a.png").resolve(): Detections(np.array([[0, 5, 100, 60]]), [1], ["no"])})


def test_coco_annotations_serve_as_results_for_pycocotools():
    images("in/1.jpg")
    write(label_writer("coco", "found.json", Inputs("in"), NAMES))
    coco = COCO("found.json")
    results = coco.loadRes(coco.dataset["annotations"])
    assert [one["score"] for one in results.anns.values()] == pytest.approx(
        detections(0, len(NAMES)).scores, abs=1e-4
    )


def test_no_csv_cell_is_a_formula():
    images("@1.jpg")
    write(label_writer("csv", "found.csv", Inputs("@1.jpg"), NAMES))
    rows = list(csv.reader(Path("found.csv").read_text("utf-8").splitlines()))
    assert len(rows) == 11 and not any(cell.startswith(tuple("=+-@")) for row in rows for cell in row)


@every_format
def test_labels_are_replaced_only_when_asked(format):
    images("in/1.jpg")
    write(label_writer(format, "out", Inputs("in"), NAMES))
    with pytest.raises(BoxgraftError, match="--overwrite"):
        label_writer(format, "out", Inputs("in"), NAMES).__enter__()
    assert_reads_back("out", write(label_writer(format, "out", Inputs("in"), NAMES[::-1], overwrite=True)))


def test_yolo_labels_already_there_keep_their_classes():
    images("in/1.jpg", "in/2.jpg")
    Path("in/classes.txt").write_text("dog\n")
    Path("in/1.txt").write_text("0 0.5 0.5 0.2 0.2\n")
    write(label_writer("yolo", "in", Inputs("in/2.jpg"), NAMES))
    assert [image.names for image in load_dataset("in")] == [["dog"], NAMES]


@pytest.mark.parametrize("format", ["yolo", "voc"])
def test_a_link_never_replaces_another_photo(format):
    images("in/1.jpg", "out/1.jpg")
    Image.new("RGB", (100, 80), "red").save("out/1.jpg")
    with pytest.raises(BoxgraftError, match="is another picture"):
        write(label_writer(format, "out", Inputs("in"), NAMES, overwrite=True))


@pytest.mark.parametrize("format", ["coco", "csv"])
def test_an_interrupted_run_leaves_the_old_file_whole(format):
    images("in/1.jpg")
    write(label_writer(format, "out", Inputs("in"), NAMES))
    before = {file: file.read_bytes() for file in Path("out").iterdir()}
    with pytest.raises(KeyboardInterrupt), label_writer(format, "out", Inputs("in"), NAMES, overwrite=True):
        raise KeyboardInterrupt
    assert {file: file.read_bytes() for file in Path("out").iterdir()} == before


@every_format
def test_a_place_that_cannot_be_written_gets_one_line(format):
    images("in/1.jpg")
    Path("taken").touch()
    with pytest.raises(BoxgraftError, match="can't write to taken"):
        write(label_writer(format, "taken", Inputs("in"), NAMES))


def test_pictures_do_not_collide():
    images("a/1.jpg", "b/1.jpg", "b/1.bmp", "b/1.bmp.jpg")
    write(PictureWriter("out", Inputs(["a", "b"])))
    written = sorted(file.as_posix() for file in Path("out").rglob("*.*"))
    assert written == ["out/a/1.jpg", "out/b/1.bmp.jpg", "out/b/1.bmp.jpg.jpg", "out/b/1.jpg"]


def test_drawing_never_replaces_an_input():
    images("in/1.jpg")
    write(label_writer("voc", "linked", Inputs("in"), NAMES))
    for out in ("in", "in/../in", "linked"):
        with pytest.raises(BoxgraftError, match="one of the inputs"):
            PictureWriter(out, Inputs("in")).__enter__()
    with pytest.raises(BoxgraftError, match="one of the inputs"):
        draw_labels(load_dataset("linked"), "in")
    assert draw_labels(load_dataset("linked"), "seen") == [Path("seen/1.jpg")]


def test_an_unreadable_input_is_reported_and_the_rest_are_done():
    images("in/1.jpg", "in/3.jpg", "in/drawn/1.jpg", "in/.hidden.jpg")
    for name in ("2.jpg", "2.mp4", "notes.txt"):
        Path("in", name).write_text("oops")
    errors = []
    inputs = Inputs(["in", "in/1.jpg", "gone.jpg"], on_error=errors.append, exclude=["in/drawn"])
    assert [frame.path.name for frame in inputs] == ["1.jpg", "3.jpg"]
    assert [Path(str(error).partition(":")[0]).name for error in errors] == ["2.jpg", "2.mp4", "gone.jpg"]
    with pytest.raises(BoxgraftError, match="not an image"):
        list(Inputs("in"))


def test_a_video_is_streamed_and_drawn_as_a_video():
    film("clip.avi")
    inputs = Inputs("clip.avi", every=2)
    assert inputs.total is None
    write(PictureWriter("out", inputs))
    assert [frame.number for frame in inputs] == [0, 2, 4]
    assert [frame.seconds for frame in Inputs("out/clip.avi.mp4")] == pytest.approx([0, 0.2, 0.4])


@pytest.mark.parametrize("mirrored", [False, True])
@pytest.mark.parametrize("rotation", [0, 90, 180, -90])
def test_a_video_is_turned_and_mirrored_as_a_player_would(rotation, mirrored):
    film("stored.mp4", frames=1)
    film("clip.mp4", frames=1, rotation=rotation, mirrored=mirrored)
    [stored], [frame] = Inputs("stored.mp4"), Inputs("clip.mp4")
    turned = np.rot90(stored.image, rotation // 90)
    assert np.array_equal(frame.image, turned[:, ::-1] if mirrored else turned)


@every_format
def test_labelled_frames_are_saved_as_images(format):
    film("clip.mp4", frames=3)
    write(label_writer(format, "out", Inputs("clip.mp4"), NAMES, frames=True))
    read = {image.source.name: image.names for image in load_dataset("out")}
    assert read == {"frame_000000.jpg": NAMES, "frame_000001.jpg": [], "frame_000002.jpg": NAMES}


def test_detections_convert_to_supervision():
    found = detections(0, 3)
    converted = found.to_supervision(NAMES[::-1])
    assert converted.class_id.tolist() == [9, 8, 7] and converted["class_name"].tolist() == found.names
    assert np.array_equal(converted.xyxy, found.xyxy) and np.array_equal(converted.confidence, found.scores)
    assert len(found[:0].to_supervision()) == 0
