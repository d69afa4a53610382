"""Checkpoints laid out as detectron2 and MSRA lay theirs out, against a plain forward pass of that layout."""

import itertools
import os
import pickle
import shutil

import numpy as np
import pytest
import torch
from safetensors.torch import load_file
from torch.nn import functional as F
from torchvision.ops import roi_align

import boxgraft
from boxgraft import BoxgraftError, Detector
from boxgraft.backbones.pickles import read_weights
from boxgraft.cli import run
from boxgraft.papers.defrcn.design import Design
from boxgraft.papers.defrcn.importing import imported
from boxgraft.papers.defrcn.networks import resnet
from boxgraft.papers.defrcn.rpn import CODER
from boxgraft.runtime.weights import identify

BLOCKS = {"res2": (1, 4), "res3": (1, 4), "res4": (2, 8), "res5": (2, 8)}  # how many, and how wide
SIZES, CLASSES = (24, 40), 3
PIXELS = torch.randint(256, (64, 96, 3), dtype=torch.uint8, generator=torch.Generator().manual_seed(0))


def random_detector(msra, affine):
    torch.manual_seed(0)
    state = {}

    def layer(name, *shape, gain=1):
        state[f"{name}.weight"] = gain * torch.randn(shape) / np.prod(shape[1:]) ** 0.5

    def normed(name, *shape, gain=1):
        layer(name, *shape, gain=gain)
        scale, bias, mean, variance = torch.rand(4, shape[0]) + 0.5
        mean, variance = (0 * mean, torch.ones(shape[0])) if msra else (mean - 1, variance)
        norm = {"weight": scale, "bias": bias - 1, "running_mean": mean, "running_var": variance}
        state.update({f"{name}.norm.{part}": values for part, values in norm.items()})

    normed("backbone.stem.conv1", channels := 64, 3, 7, 7, gain=1 / 60 if msra else 1)
    for stage, (count, width) in BLOCKS.items():
        for number in range(count):
            block = f"{'roi_heads' if stage == 'res5' else 'backbone'}.{stage}.{number}"
            if number == 0:
                normed(f"{block}.shortcut", 4 * width, channels, 1, 1)
            normed(f"{block}.conv1", width, channels, 1, 1)
            normed(f"{block}.conv2", width, width, 3, 3)
            normed(f"{block}.conv3", channels := 4 * width, width, 1, 1)
    heads = {
        "proposal_generator.rpn_head.conv": (32, 32, 3, 3),
        "proposal_generator.rpn_head.objectness_logits": (6, 32, 1, 1),
        "proposal_generator.rpn_head.anchor_deltas": (24, 32, 1, 1),
        "roi_heads.box_predictor.cls_score": (CLASSES + 1, 32),
        "roi_heads.box_predictor.bbox_pred": (4 * CLASSES, 32),
    }
    for name, shape in heads.items():
        layer(name, *shape, gain=0.3)
        state[f"{name}.bias"] = 0.1 * torch.randn(shape[0])
    for name in ("affine_rpn", "affine_rcnn") if affine else ():
        state[f"{name}.weight"], state[f"{name}.bias"] = torch.rand(2, 1, 32, 1, 1)
    state["proposal_generator.anchor_generator.cell_anchors.0"] = torch.zeros(6, 4)
    return state


class Reference:
    def __init__(self, state, msra):
        self.state, self.msra = state, msra

    def conv(self, name, x, stride=1):
        weight = self.state[f"{name}.weight"]
        x = F.conv2d(x, weight, self.state.get(f"{name}.bias"), stride, weight.shape[-1] // 2)
        norm = [
            self.state.get(f"{name}.norm.{part}")
            for part in ("running_mean", "running_var", "weight", "bias")
        ]
        return x if norm[0] is None else F.batch_norm(x, *norm)

    def stage(self, name, x):
        for number in range(BLOCKS[name[-4:]][0]):
            block, stride = f"{name}.{number}", 2 if number == 0 and "res2" not in name else 1
            y = self.conv(f"{block}.conv1", x, stride if self.msra else 1).relu()
            y = self.conv(f"{block}.conv2", y, 1 if self.msra else stride).relu()
            x = (
                self.conv(f"{block}.conv3", y) + (x if number else self.conv(f"{block}.shortcut", x, stride))
            ).relu()
        return x

    def res4(self):
        if self.msra:
            x = PIXELS.flip(2) - torch.tensor([103.53, 116.28, 123.675])
        else:
            x = (PIXELS / 255 - torch.tensor([0.485, 0.456, 0.406])) / torch.tensor([0.229, 0.224, 0.225])
        x = F.max_pool2d(self.conv("backbone.stem.conv1", x.permute(2, 0, 1)[None], 2).relu(), 3, 2, 1)
        for name in ("res2", "res3", "res4"):
            x = self.stage(f"backbone.{name}", x)
        return x

    def affine(self, name):
        return self.res4() * self.state.get(f"{name}.weight", 1) + self.state.get(f"{name}.bias", 0)

    def proposals(self):
        """Rows of an objectness logit and a box, for each anchor."""
        hidden = self.conv("proposal_generator.rpn_head.conv", self.affine("affine_rpn")).relu()
        [logits], [deltas] = (
            self.conv(f"proposal_generator.rpn_head.{name}", hidden)
            for name in ("objectness_logits", "anchor_deltas")
        )
        rows = []
        for number, (size, ratio) in enumerate(itertools.product(SIZES, (0.5, 1, 2))):
            sides = torch.tensor([size / ratio**0.5, size * ratio**0.5])
            for y, x in itertools.product(*map(range, logits.shape[1:])):
                shift, growth = deltas[4 * number : 4 * number + 4, y, x].split(2)
                centre, half = 16 * torch.tensor([x, y]) + shift * sides, sides * growth.exp() / 2
                rows.append(torch.cat([logits[number, y, x, None], centre - half, centre + half]))
        return torch.stack(rows)

    def verdicts(self, boxes, bins):
        rois = roi_align(self.affine("affine_rcnn"), [boxes], bins, 1 / 16, 0, aligned=True)
        pooled = self.stage("roi_heads.res5", rois).mean((2, 3))
        names = (f"roi_heads.box_predictor.{name}" for name in ("cls_score", "bbox_pred"))
        return [F.linear(pooled, self.state[f"{name}.weight"], self.state[f"{name}.bias"]) for name in names]


def write(path, state, protocol=2):
    if path.suffix == ".pth":
        torch.save({"model": state, "optimizer": {"state": {}}, "iteration": 9}, path)
    else:
        arrays = {name: one.numpy() for name, one in state.items()}
        path.write_bytes(pickle.dumps({"model": arrays, "__author__": "Detectron2 Model Zoo"}, protocol))
    return path


@pytest.mark.parametrize(
    ("name", "msra", "affine", "bins"),
    [("defrcn.pth", True, True, 7), ("zoo.pkl", True, False, 14), ("torchvision.pth", False, False, 14)],
)
@torch.no_grad()
def test_an_imported_network_computes_what_its_checkpoint_does(tmp_path, float32, name, msra, affine, bins):
    state = random_detector(msra, affine)
    checkpoint = identify(str(write(tmp_path / name, state)))
    network, reference = (
        imported(checkpoint, Design(anchors=SIZES, bins=bins), CLASSES),
        Reference(state, msra),
    )
    module = network.module
    res4 = module(network.resnet.res3(PIXELS))
    torch.testing.assert_close(res4, reference.res4(), atol=0.01, rtol=0.01)

    guesses = module.guess(res4)
    ours = torch.cat([guesses.logits[:, None], CODER.decode_single(guesses.deltas, guesses.anchors)], 1)
    gaps, nearest = torch.cdist(reference.proposals(), ours, p=float("inf")).min(1)
    assert gaps.max() < 0.1
    assert len(nearest.unique()) == len(ours)
    torch.testing.assert_close(ours[nearest, 0], reference.proposals()[:, 0], atol=0.01, rtol=0)

    boxes = torch.tensor([[5.0, 8, 50, 60], [40, 2, 90, 33]])
    pooled, (logits, deltas) = module.head(module.rois(res4, boxes)), reference.verdicts(boxes, bins)
    torch.testing.assert_close(module.head.logits(pooled)[:, [1, 2, 3, 0]], logits, atol=0.01, rtol=0)
    torch.testing.assert_close(module.head.deltas(pooled).flatten(1), deltas, atol=0.01, rtol=0)


def msra_file(path, state):
    """Caffe2's names. Each convolution has a bias to leave out, and the norms have no statistics."""
    blobs = {"fc1000_w": np.ones((10, 32), np.float32), "fc1000_b": np.arange(10, dtype=np.float32)}
    branches = {"shortcut": "branch1", "conv1": "branch2a", "conv2": "branch2b", "conv3": "branch2c"}
    for name in (name.removesuffix(".norm.bias") for name in state if name.endswith(".norm.bias")):
        *_, stage, number, layer = name.split(".")
        conv = "conv1" if "stem" in name else f"{stage}_{number}_{branches[layer]}"
        norm = "res_conv1_bn" if "stem" in name else f"{conv}_bn"
        parts = {
            f"{conv}_w": "weight",
            f"{conv}_b": "norm.bias",
            f"{norm}_s": "norm.weight",
            f"{norm}_b": "norm.bias",
        }
        blobs |= {blob: state[f"{name}.{part}"].numpy() for blob, part in parts.items()}
    path.write_bytes(pickle.dumps(blobs, 2))
    return path


def test_msra_weights_are_a_backbone(tmp_path, float32, shapes, same_detections, monkeypatch):
    state = random_detector(msra=True, affine=False)
    path, reference = msra_file(tmp_path / "R-101.pkl", state), Reference(state, msra=True)
    trunk = resnet(identify(str(path)))
    wanted = reference.stage("roi_heads.res5", reference.res4())
    torch.testing.assert_close(trunk.untouched(trunk.res3(PIXELS)), wanted, atol=1e-3, rtol=1e-3)
    assert trunk.imagenet.bias.tolist() == list(range(10))

    small = {"design.short_side": 64, "loss.rois": 8}
    base = boxgraft.train(shapes(["blue", "red"], 2), arch="defrcn", backbone=path, settings=small, steps=1)
    base.save(tmp_path / "base")
    monkeypatch.setenv("BOXGRAFT_CACHE", str(tmp_path / "elsewhere"))
    (tmp_path / "elsewhere" / "backbones").mkdir(parents=True)
    shutil.move(path, tmp_path / "elsewhere" / "backbones")
    assert base._model.base.backbone.folder().parent.name == "backbones"
    assert same_detections(Detector.load(tmp_path / "base"), base)


@pytest.mark.parametrize("protocol", [0, 2, 4, 5])
def test_arrays_come_whole_out_of_any_pickle(tmp_path, protocol):
    values = np.arange(6.0).reshape(2, 3)
    arrays = {"plain": values, "columns": np.asfortranarray(values), "swapped": values.astype(">f4")}
    others = {"count": np.arange(2), "rate": np.float64(1), "note": "text"}
    (path := tmp_path / "weights.pkl").write_bytes(pickle.dumps(arrays | others, protocol))
    assert {name: one.tolist() for name, one in read_weights(path).items()} == dict.fromkeys(
        arrays, values.tolist()
    )


@pytest.mark.parametrize("name", ["code.pkl", "code.pth"])
def test_a_pickles_code_is_never_run(tmp_path, name):
    class MakesAFolder:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "ran"),)

    with (tmp_path / name).open("wb") as file:
        (pickle.dump if name.endswith("pkl") else torch.save)({"model": {"weight": MakesAFolder()}}, file)
    with pytest.raises(BoxgraftError, match="more than weights"):
        identify(str(tmp_path / name))
    assert not (tmp_path / "ran").exists()


def without(state, part):
    return {name: one for name, one in state.items() if part not in name}


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (
            lambda state: {name.replace("backbone", "backbone.bottom_up"): state[name] for name in state},
            "FPN",
        ),
        (lambda state: without(state, "running"), "group-norm"),
        (lambda state: without(state, "res4.1.conv2"), "no whole ResNet"),
        (lambda state: without(state, "box_predictor"), "no whole Faster R-CNN.*--backbone"),
        (lambda state: without(state, "affine_rcnn"), "not those of a Faster R-CNN"),
        (lambda state: without(state, "objectness_logits.bias"), "not those of a Faster R-CNN"),
        (lambda state: state | {"affine_rpn.bias": state["affine_rpn.bias"] * torch.nan}, "not finite"),
    ],
)
def test_other_checkpoints_are_refused(tmp_path, change, message):
    path = write(tmp_path / "model.pth", change(random_detector(msra=True, affine=True)))
    with pytest.raises(BoxgraftError, match=message):
        imported(identify(str(path)), Design(anchors=SIZES), CLASSES)


@pytest.fixture(scope="module")
def trained_elsewhere(tmp_path_factory, tiny_rcnn, tiny_resnet):
    """The miniature base as DeFRCN would have saved it."""
    network = tiny_rcnn._model.base.network
    ours = {
        name: one for name, one in load_file(tiny_resnet / "model.safetensors").items() if "fc." not in name
    }
    ours = {name: one for name, one in ours.items() if not name.startswith(("layer3", "layer4"))}
    names = {
        "head.res5": "roi_heads.res5",
        "res4": "backbone.res4",
        "layer1": "backbone.res2",
        "layer2": "backbone.res3",
        "rpn.head.conv.0.0": "proposal_generator.rpn_head.conv",
        "rpn.head.cls_logits": "proposal_generator.rpn_head.objectness_logits",
        "rpn.head.bbox_pred": "proposal_generator.rpn_head.anchor_deltas",
        "head.classifier": "roi_heads.box_predictor.cls_score",
        "head.regressor": "roi_heads.box_predictor.bbox_pred",
        "to_rpn": "affine_rpn",
        "to_head": "affine_rcnn",
        "bn1": "conv1.norm",
        "bn2": "conv2.norm",
        "downsample.0": "shortcut",
        "downsample.1": "shortcut.norm",
    }
    state = {"pixel_mean": torch.full((3, 1, 1), 127.5), "pixel_std": torch.full((3, 1, 1), 63.75)}
    for name, values in (ours | network.module.state_dict()).items():
        for old, new in names.items():
            name = name.replace(old, new)
        name = f"backbone.stem.{name}" if name.startswith("conv1") else name
        state[name] = (
            values[None] if "affine" in name else values.roll(-1, 0) if "cls_score" in name else values
        )
    state["backbone.stem.conv1.norm.running_mean"] += 1e-6  # an untrained norm would pass for one of MSRA's
    return write(tmp_path_factory.mktemp("checkpoint") / "model_final.pth", state)


def test_a_base_starts_from_a_checkpoint_and_learns_on(
    trained_elsewhere, tiny_rcnn, tiny_rcnn_settings, tiny_resnet, shapes
):
    examples, test = shapes(["blue", "red"], 4), shapes(["blue", "red"], 6, seed=9)
    choices = {"arch": "defrcn", "start": trained_elsewhere, "settings": tiny_rcnn_settings}
    base = boxgraft.train(examples, **choices)
    assert base.evaluate(test).overall.ap50 == pytest.approx(tiny_rcnn.evaluate(test).overall.ap50, abs=5)

    quick = {"schedule.batch": 1, "loss.rois": 8, "calibrator": str(tiny_resnet)}
    forged = base.forge(steps=1, settings={"features": 2})
    assert forged.learn(shapes(["yellow"], 1), method="niff", steps=1, settings=quick).taught_classes == [
        "yellow"
    ]
    with pytest.raises(BoxgraftError, match=r"ImageNet classifier.*calibrator="):
        forged.learn(shapes(["yellow"], 1), method="niff", preset="cpu")
    with pytest.raises(BoxgraftError, match="red is its class 2, blue is its class 1"):
        boxgraft.train(examples, ["red", "blue"], **choices)
    with pytest.raises(BoxgraftError, match="knows 2 classes, not 1"):
        boxgraft.train(examples, ["red"], **choices)
    with pytest.raises(BoxgraftError, match=r"3 anchors.*design.anchors"):
        boxgraft.train(examples, arch="defrcn", start=trained_elsewhere)


def test_the_command_pools_as_the_checkpoints_maker_does(tmp_path, shapes):
    state = random_detector(msra=True, affine=False)
    state["roi_heads.box_predictor.cls_score.weight"] *= 0  # so that no order of classes is wrong
    [(picture, boxes, names)] = shapes(["blue", "lime", "red"], 1)
    picture.save(tmp_path / "0.png")
    rows = [f"0.png,{name},{str(box)[1:-1]}" for box, name in zip(boxes, names, strict=True)]
    (tmp_path / "labels.csv").write_text("\n".join(["filename,class,xmin,ymin,xmax,ymax", *rows]))
    small = ["design.anchors=[24,40]", "design.short_side=64", "loss.rois=8"]
    start, out = write(tmp_path / "zoo.pkl", state), tmp_path / "base.safetensors"
    line = [
        "train",
        tmp_path / "labels.csv",
        "--arch",
        "defrcn",
        "--start",
        start,
        "--out",
        out,
        "--set",
        *small,
    ]
    assert run(list(map(str, line))) == 0
    forged = Detector.load(out).forge(steps=1, settings={"features": 2})._model.base
    assert forged.network.design.bins == 14
    assert forged.forger.module(torch.tensor([0]), torch.Generator()).shape == (1, 32, 14, 14)
