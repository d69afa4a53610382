import os
from argparse import Namespace
from urllib.error import URLError

import numpy as np
import pytest
import torch
from torchvision.models import get_model, get_model_weights
from torchvision.models.detection import faster_rcnn
from torchvision.transforms.functional import to_tensor

from boxgraft import BoxgraftError, Detector
from boxgraft.hosts.faster_rcnn import FasterRcnnHost
from boxgraft.hosts.labels import COCO

SMALL = "fasterrcnn_mobilenet_v3_large_320_fpn"


def network(outputs):
    """Random, with its norms set from one batch, or else every feature would be zero."""
    torch.manual_seed(0)
    model = get_model(SMALL, weights=None, weights_backbone=None, num_classes=outputs)
    for layer in model.modules():
        if isinstance(layer, torch.nn.BatchNorm2d):
            layer.momentum = 1
    with torch.no_grad():
        model.backbone(torch.randn(2, 3, 128, 128))
        model.roi_heads.box_predictor.cls_score.bias[1] = 3
    return model.eval()


@pytest.fixture(scope="module")
def tuned():
    return network(3)


def assert_as_torchvision(detector, model, names, image):
    with torch.no_grad():
        own = model([to_tensor(image)])[0]
    real = torch.tensor([names[label] != "N/A" for label in own["labels"]])
    found = detector.detect(image, 0)
    assert len(found) > 1
    assert found.names == [names[label] for label in own["labels"][real]]
    assert np.array_equal(found.xyxy, own["boxes"][real])
    assert np.array_equal(found.scores, own["scores"][real])


def test_a_fine_tuned_checkpoint_detects_as_in_torchvision(tuned, picture, tmp_path):
    torch.save(tuned.state_dict(), tmp_path / "parts.pth")
    host = f"torchvision:{SMALL}:{tmp_path / 'parts.pth'}"
    with pytest.raises(BoxgraftError, match=r"names of its 2 classes.*parts\.names"):
        Detector.load(host)
    (tmp_path / "parts.names").write_text("nut\nbolt\n")
    Detector.load(host).save(tmp_path / "model.safetensors")
    assert_as_torchvision(
        Detector.load(tmp_path / "model.safetensors"), tuned, [None, "nut", "bolt"], picture("red")
    )
    with pytest.raises(BoxgraftError, match="a file of the host"):
        Detector.load(tmp_path / "model.safetensors").save(tmp_path / "parts.pth")


def test_a_training_scripts_checkpoint_is_unwrapped(tuned, tmp_path):
    weights = {f"module.{key}": value for key, value in tuned.state_dict().items()}
    saved = {"model": weights, "args": Namespace(lr=1), "classes": ["background", "nut", "bolt"]}
    torch.save(saved, tmp_path / "last.pth")
    assert Detector.load(f"torchvision:{SMALL}:{tmp_path / 'last.pth'}").classes == ["nut", "bolt"]


def test_published_weights_come_through_torchs_own_cache(picture, tmp_path, monkeypatch):
    """A random network lies where the download would."""

    def offline(*_, **__):
        raise URLError("offline")

    monkeypatch.setenv("TORCH_HOME", str(tmp_path))
    monkeypatch.setattr(torch.hub, "download_url_to_file", offline)
    with pytest.raises(BoxgraftError, match="can't fetch the weights"):
        Detector.load(f"torchvision:{SMALL}")
    model, file = network(91), get_model_weights(SMALL).COCO_V1.url.split("/")[-1]
    torch.save(model.state_dict(), tmp_path / "hub" / "checkpoints" / file)
    detector = Detector.load(f"torchvision:{SMALL}")
    assert len(detector.classes) == 80
    assert_as_torchvision(detector, model, COCO, picture("red"))


def test_frozen_resnet_norms_are_as_torchvision_sets_them(monkeypatch):
    weights = faster_rcnn.FasterRCNN_ResNet50_FPN_Weights.COCO_V1
    state = get_model("fasterrcnn_resnet50_fpn", weights_backbone=None).state_dict()
    state = {key: value for key, value in state.items() if "num_batches" not in key}
    state["backbone.body.bn1.running_var"][:] = 1e-5
    monkeypatch.setattr(type(weights), "get_state_dict", lambda *_, **__: state)
    own = faster_rcnn.fasterrcnn_resnet50_fpn(weights=weights).eval()
    ours, pixels = FasterRcnnHost("fasterrcnn_resnet50_fpn", state, COCO)._model, torch.rand(1, 3, 32, 32)
    with torch.no_grad():
        expected = own.backbone(pixels)["0"]
        assert (ours.backbone(pixels)["0"] - expected).norm() < 1e-4 * expected.norm()


def test_a_checkpoint_runs_no_code_and_must_fit(tuned, tmp_path):
    class Runs:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "ran"),)

    partial = {key: value for key, value in tuned.state_dict().items() if "rpn" not in key}
    for content, reason in [
        ({"model": Runs()}, "not plain weights"),
        ({"fc.weight": torch.zeros(1)}, "holds no Faster R-CNN"),
        (torch.zeros(1), "holds no Faster R-CNN"),
        ({"model": partial, "classes": ["nut", "bolt"]}, "layers are not those of"),
    ]:
        torch.save(content, tmp_path / "odd.pth")
        with pytest.raises(BoxgraftError, match=reason):
            Detector.load(f"torchvision:{SMALL}:{tmp_path / 'odd.pth'}")
    assert not (tmp_path / "ran").exists()
    for host, reason in [
        (f"{SMALL}:{tmp_path}", "no checkpoint at"),
        ("resnet18", "the choice is: fasterrcnn"),
    ]:
        with pytest.raises(BoxgraftError, match=reason):
            Detector.load(f"torchvision:{host}")
