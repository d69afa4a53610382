import json
import subprocess
import sys

import numpy as np
import pytest
import torch

from boxgraft import cli
from boxgraft.detector import quick
from boxgraft.export.onnx_file import plan_of
from boxgraft.export.stages import Staged
from boxgraft.runtime import cache


@pytest.fixture
def detect(taught, picture, tmp_path, monkeypatch, capsys):
    """Runs the command on a model and a photo, in this process or in one that can't import PyTorch."""
    monkeypatch.setattr(quick, "FEW", 8)
    monkeypatch.setenv("BOXGRAFT_CACHE", str(tmp_path / "cache"))
    monkeypatch.chdir(tmp_path)
    taught.save("model.safetensors")
    picture.resize((2000, 1500)).save("photo.jpg")

    def run(model="model.safetensors", *options, light=False):
        arguments = ["detect", model, "photo.jpg", "--json", "--threshold", "0.05", *options]
        if not light:
            assert cli.run(arguments) == 0
            return json.loads(capsys.readouterr().out)["detections"]
        code = "import sys; sys.modules['torch'] = None; from boxgraft.cli import main; main()"
        done = subprocess.run([sys.executable, "-c", code, *arguments], capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        return json.loads(done.stdout)["detections"]

    return run


def test_a_second_run_gives_the_same_boxes_without_pytorch(detect, tmp_path):
    first, second = detect(), detect("model.safetensors", "--draw", "out", light=True)
    assert [one["name"] for one in first] == [one["name"] for one in second] != []
    for key, apart in {"score": 1e-3, "xyxy": 0.1}.items():
        np.testing.assert_allclose([one[key] for one in first], [one[key] for one in second], atol=apart)
    assert (tmp_path / "out" / "photo.jpg").exists()


def test_a_changed_model_or_a_swept_cache_gets_no_stale_plan(detect, taught):
    gone = detect()[0]["name"]
    taught.forget(gone).save("model.safetensors", overwrite=True)
    found = detect()
    assert gone not in {one["name"] for one in found}
    start = quick.QuickStart("model.safetensors", 1, (None, False, False))
    for name in start.open().graph._engines:
        cache.remove(name)
    assert start.open() is None
    assert detect() == found


def test_detect_needs_no_exporter(detect, monkeypatch):
    monkeypatch.delattr(torch.onnx, "export")
    assert detect() == detect() != []
    assert quick.QuickStart("model.safetensors", 1, (None, False, False)).open() is None


def test_an_exported_file_runs_without_pytorch(detect, taught):
    taught.export("model.onnx")
    assert detect("model.onnx", light=True)[0]["name"] == detect()[0]["name"]


def test_a_plan_has_the_closer_look_and_only_the_classes_asked_for(small, scene):
    found = Staged(plan_of(small._model, ["yellow"])).find(scene, 0.1)
    assert set(found.names) == {"yellow"}
    np.testing.assert_allclose(found.xyxy, small.detect(scene, 0.1, "yellow").xyxy, atol=0.05)
