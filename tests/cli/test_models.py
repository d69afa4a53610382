"""The commands that make, change and measure a model."""

import json
import shutil
from pathlib import Path

import pytest

from boxgraft import Detector
from boxgraft.defaults import METHODS


@pytest.fixture
def learn(cli, tiny_model):
    return lambda *arguments, base=tiny_model: cli("learn", *arguments, "--base", base, "--steps", 2)


def test_learn_evaluate_forget(cli, learn, photos, tiny_detector):
    photos("set/train", extra=[[5, 5, 0, 0]])
    photos("set/test", count=2)
    status, out, err = learn("set", "--out", "new/taught.safetensors")
    assert status == 0
    assert out.splitlines()[1].split()[:2] == ["blob", "3"]
    assert "no area, dropped: 1" in err
    taught = Detector.load("new/taught.safetensors")
    assert taught.taught_classes == ["blob"]

    result = taught.evaluate("set", split="test")
    assert json.loads(cli("evaluate", "new/taught.safetensors", "set", "--json").out) == result.to_dict()
    assert cli("evaluate", "new/taught.safetensors", "set").out == f"{result}\n"
    strict = json.loads(cli("evaluate", "new/taught.safetensors", "set", "--json", "--threshold", "1").out)
    assert strict["overall"]["at_threshold"]["threshold"] == 1
    assert "blob" in cli("info", "new/taught.safetensors").out

    assert cli("forget", "new/taught.safetensors", "blob", "--out", "back.safetensors").status == 0
    assert Detector.load("back.safetensors").classes == tiny_detector.classes


def test_learn_takes_some_classes_and_shots_and_keeps_names_as_text(learn, photos):
    folder = photos(names=["[red]", "other"])
    out = learn(folder, "--out", "m.safetensors", "--classes", "[red]", "--shots", 2).out
    assert out.splitlines()[1].split()[:2] == ["[red]", "2"]
    assert Detector.load("m.safetensors").taught_classes == ["[red]"]


@pytest.mark.parametrize("method", METHODS)
def test_learn_takes_every_method(cli, photos, tiny_cosine_rcnn, method):
    tiny_cosine_rcnn.forge(steps=1).save("base.safetensors")
    steps = () if method == "graft" else ("--steps", 1)
    done = cli("learn", photos(), "--base", "base.safetensors", "--out", "m", "--method", method, *steps)
    assert done.status == 0
    assert [lesson["method"] for lesson in Detector.load("m").describe()["lessons"]] == [method]


@pytest.mark.parametrize(
    ("setting", "reason"),
    [("bins", "NAME=VALUE"), ("bins=[", "can't be '['"), ("bins=0", "can't be 0"), ("cfa=on", "no setting")],
)
def test_a_faulty_setting_is_refused(learn, photos, setting, reason):
    assert learn(photos(), "--out", "m", "--method", "imprint", "--set", setting).refused(reason)


def test_learn_from_wrong_boxes_alone(learn, photos):
    learn(photos(), "--out", "a.safetensors")
    mistakes = photos("mistakes", count=1)
    assert learn("--wrong", mistakes, "--out", "b.safetensors", base="a.safetensors").status == 0
    before, after = (
        Detector.load(f"{name}.safetensors").detect(mistakes / "0.png", 0, ["blob"]) for name in "ab"
    )
    assert after.scores.max(initial=0) < before.scores.max()


def test_the_model_being_read_is_replaced_only_if_nothing_is_lost(
    cli, learn, photos, tiny_model, tiny_detector
):
    photos()
    shutil.copy(tiny_model, "m.safetensors")
    Path("link.safetensors").symlink_to("m.safetensors")
    assert learn("photos", "--out", "link.safetensors", base="m.safetensors").refused("--overwrite")
    assert cli("forget", "m.safetensors", tiny_detector.classes[0], "--out", "./m.safetensors").refused(
        "--overwrite"
    )
    assert Path("m.safetensors").read_bytes() == Path(tiny_model).read_bytes()
    assert learn("photos", "--out", "m.safetensors", base="m.safetensors").status == 0
    assert Detector.load("m.safetensors").taught_classes == ["blob"]


def test_classes_that_the_model_lacks(cli, photos, tiny_model):
    assert cli("evaluate", tiny_model, photos()).refused("nothing to score")
    assert cli("forget", tiny_model, "unicorn", "--out", "m.safetensors").refused("unicorn")


def test_train(cli, photos, tiny_backbone):
    folder = photos(names=["blob", "other"])
    flags = ["--classes", "blob", "--backbone", tiny_backbone, "--steps", 4]
    assert cli("train", folder, "--out", "m.safetensors", *flags).status == 0
    assert Detector.load("m.safetensors").base_classes == ["blob"]


def test_benchmark_trains_a_base_that_serves_again(cli, photos, tiny_backbone):
    photos("set/train", names=["old", "new"])
    photos("set/val", names=["old", "new"], count=2)
    common = ["benchmark", "set", "--novel", "new", "--shots", 1, 2, "--seeds", 2, "--steps", 0]
    training = ["--backbone", tiny_backbone, "--train-steps", 4, "--save-base", "base.safetensors"]
    status, out, err = cli(*common, *training, "--json")
    assert status == 0
    results = json.loads(out)
    assert (results["base_classes"], results["novel_classes"]) == (["old"], ["new"])
    assert [(run["shots"], run["seed"]) for run in results["runs"]] == [(1, 0), (1, 1), (2, 0), (2, 1)]
    assert err.count("-shot, seed") == 4

    novel = results["summary"][1]["novel_ap50"]
    again = cli(*common, "--base", "base.safetensors").out
    assert f"{novel['mean']:.2f} ± {novel['std']:.2f}" in again.splitlines()[2]
    assert cli("benchmark", "set", "--novel", "old", "--shots", 1, "--base", "base.safetensors").refused(
        "knows old"
    )
