import json
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import pytest
import torch
from PIL import Image

from boxgraft import BoxgraftError, Detector, cli
from boxgraft.backbones.adapter import Adapter
from boxgraft.inference import wide_scenes
from boxgraft.runtime import graphs
from boxgraft.structures import ops

SIZES = [(160, 120), (97, 301), (333, 250)]


def session_of(detector, path):
    detector.export(path)
    onnx.checker.check_model(path)
    return onnxruntime.InferenceSession(path)


def run(session, picture, **options):
    inputs = {name: np.array(value, np.float32) for name, value in options.items()}
    return session.run(None, {"image": np.asarray(picture), **inputs})


def assert_alike(detector, session, picture, threshold):
    """Each side's best boxes are among the other's. Resizing rounds otherwise, so a near tie may flip."""
    found = detector.detect(picture, threshold)
    xyxy, scores, labels, names = run(session, picture, threshold=threshold)
    assert list(names) == [detector.classes[label] for label in labels]
    assert list(scores) == sorted(scores, reverse=True)
    assert len(found) > 0
    assert len(scores) == pytest.approx(len(found), rel=0.15, abs=1)
    same = ops.iou(torch.tensor(found.xyxy)[:, None], torch.tensor(xyxy)).numpy() > 0.9
    same &= (np.array(found.names)[:, None] == names) & (abs(found.scores[:, None] - scores) < 0.02)
    assert same.any(1)[:10].mean() >= 0.8
    assert same.any(0)[:10].mean() >= 0.8


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("export")


@pytest.fixture(scope="module")
def session(taught, folder):
    return session_of(taught, folder / "model.onnx")


@pytest.mark.parametrize("size", SIZES)
def test_the_file_finds_what_the_detector_does(taught, session, picture, size):
    assert_alike(taught, session, picture.resize(size), 0.1)


def test_the_threshold_is_the_usual_one_unless_given(session, picture):
    everything, usual = run(session, picture, threshold=0)[1], run(session, picture)[1]
    np.testing.assert_allclose(usual, everything[everything >= 0.5], atol=1e-5)
    assert len(usual) < len(everything)


@pytest.mark.parametrize("size", [(1, 1), (900, 2), (2, 900), (160, 120)])
def test_nothing_found_is_no_rows(session, size):
    outputs = run(session, Image.new("RGB", size, "grey"), threshold=1)
    assert [one.shape for one in outputs] == [(0, 4), (0,), (0,), (0,)]


def test_the_file_names_its_classes_and_no_path(taught, session, folder):
    assert json.loads(session.get_modelmeta().custom_metadata_map["classes"]) == taught.classes
    assert b".py" not in (folder / "model.onnx").read_bytes()


def test_a_domain_that_runs_in_tiles_exports(taught, changed, picture, tmp_path):
    tiled = changed(taught, scale=3072)
    session = session_of(tiled, tmp_path / "tiled.onnx")
    for size in SIZES[:2]:
        assert_alike(tiled, session, picture.resize(size), 0.1)


def test_an_adapted_domain_brings_its_own_backbone(taught, changed, picture, tmp_path):
    up, down = torch.randn(2, 2, 128, generator=torch.Generator().manual_seed(0))
    adapted = changed(taught, adapter=Adapter({"blocks.0.mlp.fc2": (2e5 * up.T[:32], down)}))
    scores = [one.detect(picture, 0.1, "yellow").scores[0] for one in (taught, adapted)]
    assert abs(scores[0] - scores[1]) > 0.04
    assert_alike(adapted, session_of(adapted, tmp_path / "adapted.onnx"), picture, 0.1)


@pytest.mark.parametrize("promising", [0, 2])
def test_the_file_takes_a_closer_look_when_detect_does(small, scene, promising, tmp_path, monkeypatch):
    monkeypatch.setattr(wide_scenes, "PROMISING", promising)
    session = session_of(small, tmp_path / "wide.onnx")
    for image in (scene, scene.resize((320, 240))):
        assert_alike(small, session, image, 0.2)


def test_assigning_by_index_can_t_be_traced():
    def assigning(image):
        values = image.float().flatten(0, 1)
        values[(values[:, 0] > 0).nonzero()[:, 0]] = values[values[:, 0] > 0] * 2
        return values

    with pytest.raises(TypeError, match="assign by index"):
        graphs.traced(assigning, {"image": torch.ones(1, 1, 3)}, ["values"])


@pytest.mark.parametrize(
    ("base", "method"), [("tiny_detector", "imprint"), ("tiny_rcnn", "graft"), ("tiny_rcnn", None)]
)
def test_other_methods_and_families_export(base, method, request, shapes, picture, tmp_path):
    detector = request.getfixturevalue(base)
    if method:
        detector = detector.learn(shapes(["yellow", "green"]), method=method)
    session = session_of(detector, tmp_path / "model.onnx")
    for size in SIZES:
        assert_alike(detector, session, picture.resize(size), 0.1)
    assert run(session, Image.new("RGB", (2, 900), "grey"), threshold=1)[0].shape == (0, 4)


def test_the_manual_s_example_runs_without_torch(session, folder, picture):
    manual = (Path(__file__).parents[2] / "docs" / "deploying.md").read_text()
    example = re.search(r"```python\n(.*?)```", manual, re.DOTALL)[1]
    absent = "import sys; sys.modules.update(dict.fromkeys(['torch', 'boxgraft', 'onnx']))\n"
    picture.save(folder / "photo.jpg", "PNG")
    done = subprocess.run(
        [sys.executable, "-c", absent + example], cwd=folder, capture_output=True, text=True
    )
    assert done.stderr == ""
    assert [line.split()[0] for line in done.stdout.splitlines()] == list(run(session, picture)[3]) != []


def test_the_command_exports_and_spares_other_files(tiny_model, tmp_path, capsys):
    before = tiny_model.read_bytes()
    assert cli.run(["export", str(tiny_model), "--out", str(tiny_model)]) == 1
    assert "--overwrite" in capsys.readouterr().err
    assert tiny_model.read_bytes() == before
    assert cli.run(["export", str(tiny_model), "--out", str(tmp_path / "model.onnx")]) == 0
    assert onnxruntime.InferenceSession(tmp_path / "model.onnx").get_inputs()[0].name == "image"


def test_a_file_that_can_t_be_written_is_refused(tiny_detector, tiny_model):
    with pytest.raises(BoxgraftError, match="can't write"):
        tiny_detector.export(tiny_model / "model.onnx")


def test_an_exported_file_loads_as_a_detector(taught, session, folder, picture, shapes):
    exported = Detector.load(folder / "model.onnx")
    assert (exported.classes, exported.taught_classes) == (taught.classes, taught.taught_classes)
    xyxy, _, _, names = run(session, picture, threshold=0.1)
    found = exported.detect(picture, 0.1)
    assert (found.xyxy.tolist(), found.names) == (xyxy.tolist(), list(names))
    assert set(exported.detect(picture, 0.02, "BLUE").names) == {"blue"}
    examples = shapes(["blue"], 3, seed=9)
    scores = [one.evaluate(examples).overall.ap50 for one in (taught, exported)]
    assert scores[1] == pytest.approx(scores[0], abs=5)
    for refused in (exported.describe, lambda: exported.learn(examples), lambda: exported.forget("blue")):
        with pytest.raises(BoxgraftError, match="only detects"):
            refused()


@pytest.mark.parametrize("kept", [0, 0.5, None])
def test_a_damaged_or_missing_file_is_refused(session, folder, tmp_path, kept):
    content = (folder / "model.onnx").read_bytes()
    if kept is not None:
        (tmp_path / "bad.onnx").write_bytes(content[: int(kept * len(content))])
    with pytest.raises(BoxgraftError, match=r"can't read|not a whole ONNX file"):
        Detector.load(tmp_path / "bad.onnx")
