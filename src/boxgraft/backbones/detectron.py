"""A ResNet in detectron2's layout, or in that of the Caffe2 files of MSRA, as one of timm's."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
import xxhash
from torch import Tensor

from boxgraft.backbones.pickles import read_weights
from boxgraft.errors import BoxgraftError

MEAN, STD, EPSILON = (123.675, 116.28, 103.53), (58.395, 57.12, 57.375), 1e-5
_CAFFE2 = {
    r"^conv1_w$": "stem.conv1.weight",
    r"^res_conv1_bn": "stem.conv1_bn",
    r"^(res\d)_(\d+)_branch1_": r"\1.\2.shortcut_",
    r"^(res\d)_(\d+)_branch2a_": r"\1.\2.conv1_",
    r"^(res\d)_(\d+)_branch2b_": r"\1.\2.conv2_",
    r"^(res\d)_(\d+)_branch2c_": r"\1.\2.conv3_",
    r"_bn_s$": ".norm.weight",
    r"_bn_b$": ".norm.bias",
    r"^fc1000_b$": "fc.bias",
    r"^fc1000_w$": "fc.weight",
    r"_w$": ".weight",
}
"""The files also hold a bias for each convolution. detectron2 leaves those out, and so they are here."""
_DETECTRON2 = {
    r"^(module\.)?(backbone\.|roi_heads\.(?=res5))?": "",
    r"^stem\.fc\.": "fc.",
    r"^res2\.": "layer1.",
    r"^res3\.": "layer2.",
    r"^res4\.": "layer3.",
    r"^res5\.": "layer4.",
    r"^stem\.": "",
    r"conv(\d)\.norm": r"bn\1",
    r"shortcut\.norm": "downsample.1",
    r"shortcut\.": "downsample.0.",
}


@dataclass(frozen=True)
class DetectronWeights:
    path: Path
    resnet: dict[str, Tensor]
    """Under timm's names, for pixels in RGB."""
    mean: Tensor
    std: Tensor
    """These two are of pixels from 0 to 255."""
    msra: bool
    """MSRA's networks halve a map in a bottleneck's first convolution, and torchvision's in its second."""
    rest: dict[str, Tensor]
    """What is no part of the ResNet, such as a detector's heads."""

    @property
    def width(self) -> int:
        return len(self.resnet["layer4.0.downsample.0.weight"])

    @property
    def fingerprint(self) -> str:
        digest = xxhash.xxh3_128(repr([self.mean.tolist(), self.std.tolist()]).encode())
        for name in sorted(self.resnet):
            digest.update(self.resnet[name].numpy().tobytes())
        return digest.hexdigest()

    def network(self) -> Any:
        """One of timm's ResNets with these weights. It has a classifier only if the file has."""
        from timm.models import resnet  # slow to import

        weights, stages = self.resnet, [f"layer{number}" for number in range(1, 5)]
        bottleneck = "layer1.0.conv3.weight" in weights
        kind: Any = resnet.Bottleneck if bottleneck else resnet.BasicBlock
        try:
            net: Any = resnet.ResNet(
                kind,
                tuple(
                    sum(bool(re.fullmatch(rf"{one}\.\d+\.conv1\.weight", name)) for name in weights)
                    for one in stages
                ),
                channels=tuple(len(weights[f"{one}.0.conv1.weight"]) for one in stages),
                num_classes=len(weights.get("fc.bias", ())),
            )
            net.load_state_dict(weights)
        except (KeyError, RuntimeError) as error:
            raise BoxgraftError(_not_a_resnet(self.path)) from error
        for block in (getattr(net, one)[0] for one in stages if self.msra and bottleneck):
            block.conv1.stride, block.conv2.stride = block.conv2.stride, block.conv1.stride
        return net


def read_detectron(path: Path) -> DetectronWeights:
    """A file doesn't hold its network's configuration, but its norms tell where the network comes from.

    MSRA's have their statistics folded into their weights, and stay so while they are frozen. Any other
    network is taken to follow torchvision, which is the other origin that detectron2 provides for.
    """
    found = read_weights(path)
    caffe2 = "conv1_w" in found
    tables = [_CAFFE2, _DETECTRON2] if caffe2 else [_DETECTRON2]
    for table in tables:
        found = {_renamed(name, table): one for name, one in found.items() if "_momentum" not in name}
    weights = {
        name: one
        for name, one in found.items()
        if re.fullmatch(r"(conv1|bn1|layer\d|fc)\.[\w.]*(?<!_b)", name)
    }
    if not {"conv1.weight", "layer4.0.downsample.0.weight"} <= weights.keys():
        raise BoxgraftError(_not_a_resnet(path))
    if not all(one.isfinite().all() for one in found.values()):
        raise BoxgraftError(f"{path} holds weights that are not finite")
    for name in [name for name in weights if caffe2 and re.search(r"(bn\d|downsample\.1)\.weight", name)]:
        norm, ones = name.removesuffix("weight"), torch.ones_like(weights[name])
        weights |= {f"{norm}running_mean": 0 * ones, f"{norm}running_var": ones - EPSILON}

    msra = not any(one.any() for name, one in weights.items() if name.endswith("running_mean"))
    channels = [2, 1, 0] if msra else [0, 1, 2]
    try:
        weights["conv1.weight"] = weights["conv1.weight"][:, channels]
        mean, std = (  # Some versions of detectron2 save these two.
            found[name].flatten()[channels] if name in found else torch.tensor(usual)
            for name, usual in {"pixel_mean": MEAN, "pixel_std": (1.0,) * 3 if msra else STD}.items()
        )
    except IndexError as error:
        raise BoxgraftError(_not_a_resnet(path)) from error
    rest = {name: one for name, one in found.items() if name not in weights}
    return DetectronWeights(path, weights, mean, std, msra, rest)


def _renamed(name: str, table: Mapping[str, str]) -> str:
    for pattern, replacement in table.items():
        name = re.sub(pattern, replacement, name, count=1)
    return name


def _not_a_resnet(path: Path) -> str:
    return (
        f"{path} holds no whole ResNet with batch norms in the layout of detectron2 or MSRA; "
        "FPN, ResNeXt and group-norm models are not read"
    )
