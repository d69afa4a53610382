"""No command, and no writer in Python, costs the user a file or a lesson."""

import shutil
from pathlib import Path

import pytest
from PIL import Image

from boxgraft import BoxgraftError, Detector, load_dataset


@pytest.fixture
def learn(cli, tiny_model):
    return lambda data, *more, base=tiny_model: cli(
        "learn", data, "--out", "m", "--base", base, "--steps", 0, *more
    )


@pytest.fixture
def no_lessons(monkeypatch):
    """From the call on, a refusal has to come before the work."""
    return lambda: monkeypatch.setattr(Detector, "learn", None)


@pytest.mark.parametrize(
    ("line", "file"),
    [
        ("detect MODEL photos --draw out", "out/1.png"),
        ("detect MODEL photos --coco out/a.json", "out/a.json"),
        ("detect MODEL photos --voc out", "out/1.xml"),
        ("info photos --draw out", "out/1.png"),
        ("evaluate MODEL photos --report out/index.html", "out/index.html"),
        ("export MODEL --out out/other.onnx", "out/other.onnx"),
        ("forget MODEL red --out out/m.safetensors", "out/m.safetensors"),
        ("learn photos --base MODEL --out out/m.safetensors", "out/m.safetensors"),
        ("train photos --out out/m.safetensors", "out/m.safetensors"),
        ("forge MODEL --out m --plots out", "out/training.png"),
        ("benchmark photos --novel red --plot out/a.svg", "out/a.svg"),
        ("benchmark photos --novel red --save-base out/m", "out/m"),
        ("demo --out out", "out/cat-after.png"),
        ("demo --out out", "out/taught.safetensors"),
    ],
)
def test_someone_elses_file_stops_every_command(cli, photos, tiny_model, line, file):
    photos(names=["red"])
    Path("out").mkdir()
    Path(file).write_text("theirs")
    assert cli(*line.replace("MODEL", str(tiny_model)).split()).refused("--overwrite")
    assert {path: path.read_text() for path in Path("out").iterdir()} == {Path(file): "theirs"}


@pytest.mark.parametrize(
    "line",
    ["detect MODEL photos --draw out", "info photos --draw out", "evaluate MODEL photos --report out/a.html"],
)
def test_boxgrafts_own_pictures_are_replaced(cli, photos, tiny_model, line):
    words = line.replace("MODEL", str(tiny_model)).split()
    photos(names=["red"])
    assert cli(*words).status == 0
    first = {path: path.stat().st_ino for path in Path("out").iterdir()}
    assert cli(*words).status == 0
    assert sorted(Path("out").iterdir()) == sorted(first)
    min(first).write_text("theirs")
    assert cli(*words, "--overwrite").status == 0
    assert min(first).read_bytes() != b"theirs"


def test_a_drawing_never_goes_through_the_link_that_labels_left(cli, photos, tiny_model):
    monday = (photos("mon") / "0.png").read_bytes()
    photos("tue", names=["a", "b"])
    assert cli("detect", tiny_model, "mon", "--yolo", "out").status == 0
    assert cli("detect", tiny_model, "tue", "--draw", "out").refused("is a link")
    assert cli("detect", tiny_model, "tue", "--draw", "out", "--overwrite").status == 0
    assert Path("mon/0.png").read_bytes() == monday
    assert cli("detect", tiny_model, "mon", "--yolo", "both", "--draw", "both").refused("--draw")


def test_a_second_lesson_is_told_how_to_keep_the_first(learn, photos):
    photos("a", names=["first"])
    photos("b", names=["second"], count=2)
    assert learn("a").status == learn("a").status == 0
    assert learn("b").refused("first, which would be lost: add to it with --base m")
    assert learn("b", base="m").status == 0
    assert Detector.load("m").taught_classes == ["first", "second"]


def test_other_examples_of_the_same_class_are_work_too(learn, photos, no_lessons):
    learn(photos("mon"))
    before = Path("m").read_bytes()
    Image.new("RGB", (128, 96), "green").save(photos("same-count") / "0.png")
    late = learn("same-count")
    assert late.refused("this result is in m-")
    assert Detector.load(late.err.split()[-1]).taught_classes == ["blob"]
    no_lessons()
    assert learn(photos("tue", count=4)).refused("other lessons on blob")
    assert Path("m").read_bytes() == before


def test_a_lesson_that_ends_second_does_not_undo_the_first(learn, photos, tiny_model, shapes, monkeypatch):
    shutil.copy(tiny_model, "m")
    teach = Detector.learn

    def overtaken(self, *arguments, **more):
        teach(Detector.load("m"), shapes(["lime"], 2), steps=0).save("m")
        return teach(self, *arguments, **more)

    monkeypatch.setattr(Detector, "learn", overtaken)
    late = learn(photos(), "--overwrite", base="m")
    assert late.refused("meanwhile")
    assert Detector.load("m").taught_classes == ["lime"]
    assert Detector.load(late.err.split()[-1]).taught_classes == ["blob"]


def test_saving_from_python(cli, tiny_model, shapes):
    def fresh(colour):
        return Detector.load(tiny_model).learn(shapes([colour], 2), steps=0)

    fresh("lime").save("m")
    fresh("lime").save("m")
    with pytest.raises(BoxgraftError, match="lime, which would be lost"):
        fresh("yellow").save("m")

    one, other = Detector.load("m"), Detector.load("m")
    one.learn(shapes(["lime"], 3, seed=5), steps=0).save("m")
    with pytest.raises(BoxgraftError, match="other lessons on lime"):
        other.forget("red").save("m")
    Detector.load("m").forget("lime").save("m")
    fresh("yellow").save("m", overwrite=True)
    assert [path.name for path in Path().iterdir()] == ["m"]
    assert Detector.load("m").taught_classes == ["yellow"]


def test_a_base_with_the_same_classes_is_another_model(cli, tiny_detector, tiny_rcnn):
    tiny_rcnn.save("m")
    with pytest.raises(BoxgraftError, match="other weights"):
        tiny_detector.save("m")


@pytest.mark.parametrize(
    ("file", "text", "images", "labels"),
    [
        ("data.yaml", "# ours\nnc: 2\nnames: [helmet, Red]\n", "images", "labels"),
        ("data.yaml", "names: {0: helmet, 1: Red}\n", "train/images", "train/labels"),
        ("data.yaml", "names: [helmet, Red]\n", "images/train", "labels/train"),
        ("labels/classes.txt", "0 helmet\n1 Red\n", "images", "labels"),
        ("obj.names", "helmet\nRed\n", "obj_train_data", "obj_train_data"),
    ],
)
def test_labels_that_join_a_set_use_its_numbers(cli, tiny_model, shapes, file, text, images, labels):
    for folder in (images, labels):
        Path("set", folder).mkdir(parents=True, exist_ok=True)
    for name in ("old", "new"):
        shapes(["blue", "red"])[0][0].save(f"set/{images}/{name}.png")
    Path("set", labels, "old.txt").write_text("0 0.5 0.5 0.2 0.2\n1 0.2 0.2 0.1 0.1\n")
    Path("set", file).write_text(text)
    line = ["detect", tiny_model, f"set/{images}/new.png", "--yolo", f"set/{labels}", "--threshold", 0]

    assert cli(*line, "--classes", "blue").refused("lacks blue")
    done = cli(*line)
    assert done.status == 0 and "has no such class" in done.err and " blue" in done.err
    read = {image.source.stem: set(image.names) for image in load_dataset("set")}
    assert read == {"old": {"helmet", "Red"}, "new": {"Red"}}
    assert Path("set", file).read_text() == text
    assert len([path for path in Path("set").rglob("*") if path.is_file()]) == 5


def test_labels_whose_numbers_have_no_names_are_not_given_ours(cli, photos, tiny_model):
    Path("out").mkdir()
    Path("out/old.txt").write_text("1 0.5 0.5 0.2 0.2\n")
    assert cli("detect", tiny_model, photos(), "--yolo", "out", "--overwrite").refused("no names")
    assert list(Path("out").iterdir()) == [Path("out/old.txt")]
