"""A domain whose classes are checked on the frozen backbone runs only where that sees something like them."""

from dataclasses import replace

import numpy as np
import pytest
from PIL import Image

from boxgraft import Detector
from boxgraft.inference.vit_base import VitBase
from boxgraft.runtime import offline

BLANK = Image.new("RGB", (160, 120), "grey")


@pytest.fixture(scope="module")
def checked(small, changed):
    yellow = small._model.domains[0].classes["yellow"]
    return changed(small, scale=384, classes={"yellow": replace(yellow, frozen_mean=yellow.look)})


@pytest.fixture
def scales(monkeypatch):
    """Those of the backbone's passes."""
    view, taken = VitBase.view, set()
    monkeypatch.setattr(VitBase, "view", lambda *given: taken.add(given[2]) or view(*given))
    return taken


@pytest.mark.parametrize("size", [(160, 120), (320, 240)])
def test_an_unfamiliar_picture_takes_only_the_base_s_pass(checked, scales, size):
    assert len(checked.detect(BLANK.resize(size), 0, "yellow")) == 0
    assert scales == {checked._model.base.scale}


def test_a_familiar_one_takes_the_domain_s_passes(checked, scales, picture):
    assert "yellow" in checked.detect(picture.resize((320, 240)), 0.3, "yellow").names
    assert scales >= {384, 1536}


def test_an_unchecked_class_is_sought_in_any_picture(checked, changed, scales):
    yellow = checked._model.domains[0].classes["yellow"]
    changed(checked, classes={"yellow": yellow, "other": replace(yellow, frozen_mean=None)}).detect(BLANK)
    assert 384 in scales


def test_an_exported_file_agrees_in_both_runtimes(checked, picture, tmp_path):
    checked.export(file := tmp_path / "model.onnx", portable=True, threshold=0.02)
    openvino = offline.openvino().Core().compile_model(file, "CPU", {"INFERENCE_PRECISION_HINT": "f32"})
    label = checked.classes.index("yellow")
    for image, there in ((picture, True), (BLANK, False)):
        assert ("yellow" in Detector.load(file).detect(image, 0.02).names) == there
        assert (label in openvino(np.asarray(image)).to_tuple()[2]) == there
