"""Whole detectors in miniature: a random transformer or ResNet, trained on coloured shapes."""

import json
import os
import random
from pathlib import Path

import pytest
import timm
import torch
from PIL import Image, ImageDraw
from safetensors.torch import save_file

import boxgraft

os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # for the tests that import ONNX Runtime as a user would


@pytest.fixture(scope="session", autouse=True)
def private_cache(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("BOXGRAFT_CACHE", str(tmp_path_factory.mktemp("cache")))
        yield


@pytest.fixture(autouse=True)
def no_quick_start(monkeypatch):
    """Or what a command runs would depend on the tests before it."""
    monkeypatch.setattr("boxgraft.detector.quick.FEW", 0)


@pytest.fixture(scope="session")
def real_data():
    if not os.environ.get("BOXGRAFT_DATA"):
        pytest.skip("BOXGRAFT_DATA doesn't point at the real sets")
    return Path(os.environ["BOXGRAFT_DATA"])


def random_backbone(folder, architecture, classes, **arguments):
    torch.manual_seed(0)
    network = timm.create_model(architecture, num_classes=classes, **arguments)
    save_file(network.state_dict(), folder / "model.safetensors")
    preprocessing = {"mean": [0.5] * 3, "std": [0.25] * 3, "input_size": [3, 32, 32], "num_classes": classes}
    config = {"architecture": architecture, "model_args": arguments, "pretrained_cfg": preprocessing}
    (folder / "config.json").write_text(json.dumps(config))
    return folder


@pytest.fixture(scope="session")
def tiny_backbone(tmp_path_factory):
    arguments = {"depth": 4, "embed_dim": 32, "num_heads": 1, "img_size": 32, "patch_size": 4}
    return random_backbone(tmp_path_factory.mktemp("backbone"), "vit_small_patch14_dinov2", 0, **arguments)


@pytest.fixture(scope="session")
def tiny_resnet(tmp_path_factory):
    arguments = {"channels": [8, 16, 32, 32], "layers": [1, 1, 1, 1], "zero_init_last": False}
    return random_backbone(tmp_path_factory.mktemp("resnet"), "resnet18", 20, **arguments)


@pytest.fixture(scope="session")
def tiny_sam(tmp_path_factory):
    """SAM 2 in miniature, with random weights."""
    from transformers import Sam2Config, Sam2Model

    widths = [8, 16, 32, 64]
    trunk = {"hidden_size": 8, "embed_dim_per_stage": widths, "blocks_per_stage": [1, 2, 2, 2]}
    config = Sam2Config(
        vision_config={
            "backbone_config": trunk | {"model_type": "sam2_hiera_det_model", "global_attention_blocks": []},
            "backbone_channel_list": widths[::-1],
            "fpn_hidden_size": 32,
        },
        prompt_encoder_config={"hidden_size": 32},
        mask_decoder_config={"hidden_size": 32, "mlp_dim": 32, "num_attention_heads": 2},
    )
    torch.manual_seed(0)
    Sam2Model(config).save_pretrained(folder := tmp_path_factory.mktemp("sam"))
    return folder


@pytest.fixture(scope="session")
def shapes():
    """Makes examples in memory: pictures with a disc of each named colour, each in a quarter of its own."""

    def make(colours, count=6, seed=0):
        chance = random.Random(seed)
        examples = []
        for _ in range(count):
            picture, boxes = Image.new("RGB", (160, 120), "grey"), []
            for colour, quarter in zip(colours, chance.sample(range(4), 4), strict=False):
                side = chance.randint(28, 44)
                x, y = quarter % 2 * 80 + chance.randint(4, 30), quarter // 2 * 60 + chance.randint(4, 12)
                ImageDraw.Draw(picture).ellipse((x, y, x + side, y + side), colour)
                boxes.append((x, y, x + side, y + side))
            examples.append((picture, boxes, list(colours)))
        return examples

    return make


@pytest.fixture(scope="session")
def tiny_detector(private_cache, tiny_backbone, shapes):
    return boxgraft.train(shapes(["blue", "red"], 16), backbone=tiny_backbone, steps=60)


@pytest.fixture(scope="session")
def tiny_model(tiny_detector, tmp_path_factory):
    path = tmp_path_factory.mktemp("model") / "tiny.safetensors"
    tiny_detector.save(path)
    return path


@pytest.fixture(scope="session")
def tiny_rcnn_settings():
    return {
        "design.short_side": 128,
        "design.anchors": [40],
        "design.proposals": 16,
        "loss.proposals": 32,
        "loss.rois": 16,
        "loss.positive_share": 0.5,
        "zoom": [1, 1],
        "schedule.rate": 1e-3,
        "schedule.batch": 2,
        "cosine_rate": 1e-3,
        "importance": ["mewc", "ewc", "mas"],
    }


@pytest.fixture(scope="session")
def tiny_rcnn(private_cache, tiny_resnet, tiny_rcnn_settings, shapes):
    examples = shapes(["blue", "red"], 16)
    return boxgraft.train(
        examples, arch="defrcn", backbone=tiny_resnet, settings=tiny_rcnn_settings, steps=250
    )


@pytest.fixture
def float32(monkeypatch):
    """For exact comparisons, on a CPU that would otherwise multiply in bfloat16."""
    monkeypatch.setattr("boxgraft.devices.has_bfloat16", lambda kind: False)


@pytest.fixture(scope="session")
def tiny_cosine_rcnn(tiny_rcnn, tiny_rcnn_settings, shapes):
    choices = {"preset": "expandable-cpu", "settings": tiny_rcnn_settings, "start": tiny_rcnn, "steps": 60}
    return boxgraft.train(shapes(["blue", "red"], 16), arch="defrcn", **choices)


@pytest.fixture(scope="session")
def same_detections(shapes):
    """Whether two detectors agree to the last bit, on faint boxes too."""
    pictures = [picture for picture, _, _ in shapes(["blue", "red", "yellow"], 2, seed=77)]

    def listed(detector):
        return [(f.names, f.xyxy.tolist(), f.scores.tolist()) for f in detector.detect_all(pictures, 0)]

    return lambda first, second: listed(first) == listed(second)


@pytest.fixture
def camera(monkeypatch):
    """Every camera shows FFmpeg's test pattern, for a second."""
    pattern = "testsrc=size=160x120:rate=20:duration=1,realtime"
    monkeypatch.setattr("boxgraft.data.live._device", lambda av, number: (pattern, "lavfi", {}))


@pytest.fixture(scope="session")
def film():
    """Writes pictures as a video, at ten frames a second."""

    def write(path, pictures):
        import av

        with av.open(str(path), "w") as container:
            stream = container.add_stream("h264", rate=10, width=pictures[0].width, height=pictures[0].height)
            for picture in pictures:
                container.mux(stream.encode(av.VideoFrame.from_image(picture)))
            container.mux(stream.encode(None))

    return write
