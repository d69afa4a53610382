"""`evaluate` and `benchmark`, with what the papers' protocols add to them."""

import json
from pathlib import Path
from types import SimpleNamespace

import pytest
from PIL import Image


@pytest.fixture
def split_set(photos):
    photos("set/train", names=["old", "new"])
    photos("set/val", names=["old", "new"], count=2)
    return ["benchmark", "set", "--novel", "new", "--shots", 1, "--seeds", 1]


def test_evaluate_maps_names_and_writes_a_report(cli, photos, tiny_model):
    line = ["evaluate", tiny_model, photos(names=["sofa", "azure"]), "--json"]
    status, out, _ = cli(*line, "--names", "coco-voc", "azure=blue", "--report", "pages/r.html")
    assert (status, list(json.loads(out)["by_class"]), json.loads(out)["unknown"]) == (0, ["blue"], ["sofa"])
    assert "<h1>tiny.safetensors on photos</h1>" in Path("pages/r.html").read_text()
    assert cli(*line, "--names", "azure=teal").refused("no class teal")
    assert cli(*line, "--report", "photos/labels.json").refused("ends in .html")


def test_only_the_first_worker_prints_and_writes(cli, photos, tiny_model, monkeypatch):
    monkeypatch.setattr("boxgraft.cli.commands.evaluate.launch", SimpleNamespace(rank=lambda: 1))
    assert cli("evaluate", tiny_model, photos(names=["blue"]), "--report", "r.html")[:2] == (0, "")
    assert not Path("r.html").exists()


@pytest.mark.parametrize(
    ("options", "reason"),
    [
        ("--coco-split", "one of --voc-split"),
        ("--set cfa=false", "no setting 'cfa'"),
        ("--method imprint --set fussion=false", "no setting 'fussion'"),
        ("--method imprint --arch defrcn", "cosine classifier"),
        ("--method niff", "this model's head is linear"),
        ("--method niff --arch defrcn --preset vco", "no preset 'vco'"),
        ("--method niff --arch defrcn --set cfa=maybe", "cfa can't be"),
        ("--method niff --arch defrcn --forge-set step=3", "no setting 'step'"),
        ("--method niff --arch defrcn --train-set epoch=3", "no setting 'epoch'"),
        ("--method niff --arch defrcn --set replay.source=stored", "--base-shots"),
        ("--method finetune --arch defrcn --forge-set steps=3", "--method niff"),
        ("--base-shots", "a graft needs no base images"),
        ("--held-out --base-shots", "one kind of base data"),
        ("--held-out --method imprint", "leaves none of 'old'"),
        ("--shot-lists absent", "not a folder"),
        ("--shot-lists set", "no list of 1 shots"),
        ("--plot set/val/0.png", "--overwrite"),
        ("--plot steps.txt", ".png"),
        ("--names old=older", "no class older"),
    ],
)
def test_a_mistake_is_refused_before_a_base_is_trained(cli, split_set, monkeypatch, options, reason):
    monkeypatch.setattr("boxgraft.train", lambda *_, **__: pytest.fail("a base was trained"))
    assert cli(*split_set, *options.split()).refused(reason)


def test_niff_from_training_to_a_plot(cli, split_set, tiny_resnet, tiny_rcnn_settings):
    training = [f"{name}={value}" for name, value in tiny_rcnn_settings.items()]
    status, out, _ = cli(
        *split_set,
        *["--arch", "defrcn", "--backbone", tiny_resnet, "--train-steps", 2, "--train-set", *training],
        *["--method", "niff", "--steps", 1, "--set", "cfa=false", "--forge-set", "steps=1", "--base-shots"],
        *["--plot", "steps.png", "--json"],
    )
    assert status == 0
    results = json.loads(out)
    assert (results["method"]["settings"], results["base_data"]) == ({"cfa": False}, "shots")
    assert set(results["runs"][0]["by_class"]) == {"old", "new"}
    assert Path("steps.png").read_bytes().startswith(b"\x89PNG")


def test_published_lists_on_another_set_with_their_cost(cli, photos, tiny_model):
    photos("ours", names=["blue", "couch"])
    photos("theirs", names=["azure", "sofa"], count=2)
    Path("lists").mkdir()
    Path("lists/box_1shot_couch_train.txt").write_text("datasets/1.png\n")
    status, out, _ = cli(
        *["benchmark", "ours", "--novel", "couch", "--shots", 1, "--seeds", 1, "--shot-lists", "lists"],
        *["--base", tiny_model, "--steps", 0, "--cost"],
        *["--test-data", "theirs", "--names", "coco-voc", "azure=blue"],
    )
    assert status == 0
    assert all(part in out for part in ["published lists", "before learning, AP50", "GFLOP"])


def test_both_years_of_voc_meet_the_published_lists(cli, tiny_model):
    for year, split, stem in [(2007, "trainval", "01"), (2007, "test", "02"), (2012, "trainval", "2008_01")]:
        box = "<bndbox><xmin>9</xmin><ymin>9</ymin><xmax>50</xmax><ymax>50</ymax></bndbox>"
        files = {
            f"Annotations/{stem}.xml": f"<annotation><object><name>cow</name>{box}</object></annotation>",
            f"ImageSets/Main/{split}.txt": stem,
            f"JPEGImages/{stem}.jpg": "",
        }
        for name, text in files.items():
            (path := Path(f"VOCdevkit/VOC{year}", name)).parent.mkdir(parents=True, exist_ok=True)
            path.write_text(text)
        Image.new("RGB", (96, 96), "brown").save(path)
    Path("vocsplit").mkdir()
    Path("vocsplit/box_2shot_cow_train.txt").write_text(
        "datasets/VOC2007/01.jpg\ndatasets/VOC2012/2008_01.jpg"
    )
    line = (
        "benchmark VOCdevkit --novel cow --train-split trainval --split test --shot-lists vocsplit --shots 2"
    )
    assert cli(*line.split(), "--seeds", 1, "--steps", 0, "--base", tiny_model).status == 0


def test_cocosplit_sets_the_splits(cli, photos, tiny_model):
    labels = json.loads((photos("coco") / "labels.json").read_text())
    files = {
        "datasplit/trainvalno5k.json": [0, 1],
        "datasplit/5k.json": [2],
        "seed0/full_box_1shot_blob_trainval.json": [1],
    }
    for name, images in files.items():
        (path := Path("cocosplit", name)).parent.mkdir(parents=True, exist_ok=True)
        part = {key: [labels[key][image] for image in images] for key in ("images", "annotations")}
        path.write_text(json.dumps(labels | part))
    line = "benchmark coco --novel blob --shot-lists cocosplit --shots 1 --seeds 1 --steps 0"
    assert cli(*line.split(), "--base", tiny_model).status == 0
    assert cli(*line.split(), "--split", "val").refused("sets the splits")
