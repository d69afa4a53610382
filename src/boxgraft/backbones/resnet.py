"""A ResNet from timm or from detectron2, cut into the stages that a C4 detector uses."""

from itertools import pairwise
from pathlib import Path
from typing import Any

import timm
import torch
from safetensors.torch import load_file
from torch import Tensor, nn

from boxgraft.backbones.detectron import read_detectron
from boxgraft.devices import mixed_precision
from boxgraft.errors import BoxgraftError

NORMS = (nn.BatchNorm2d, nn.GroupNorm)


class ResNet(nn.Module):
    """All of it is frozen, and its batch norms keep ImageNet's statistics. A detector trains copies."""

    def __init__(self, source: Path, *, standardised: bool = False) -> None:
        super().__init__()
        net, mean, std = _from_checkpoint(source) if source.is_file() else _from_timm(source)
        net.eval().requires_grad_(False).to(memory_format=torch.channels_last)
        self.early = nn.Sequential(net.conv1, net.bn1, net.act1, net.maxpool, net.layer1, net.layer2).eval()
        self.res4: nn.Module = _standardised(net.layer3) if standardised else net.layer3
        self.res5: nn.Module = _standardised(net.layer4) if standardised else net.layer4
        self.imagenet: nn.Linear | None = net.fc if net.num_classes else None
        """A detector's checkpoint has lost it."""
        self.width: int = net.num_features
        self.channels: int = net.feature_info[-2]["num_chs"]
        """Of res4."""
        self.mean, self.std = nn.Buffer(mean), nn.Buffer(std)

    def res3(self, pixels: Tensor) -> Tensor:
        """Pixels (H, W, 3) in uint8 to the map of the last stage that never trains."""
        with mixed_precision(pixels.device):
            return self.early(((pixels - self.mean) / self.std)[None].permute(0, 3, 1, 2))

    def untouched(self, res3: Tensor) -> Tensor:
        """The map of res5, at a stride of 32, as ImageNet left it."""
        with mixed_precision(res3.device):
            return self.res5(self.res4(res3)).float()


def _from_timm(folder: Path) -> tuple[Any, Tensor, Tensor]:
    net: Any = timm.create_model(f"local-dir:{folder}")
    mean, std = (255 * torch.tensor(net.pretrained_cfg[name]) for name in ("mean", "std"))
    if type(net) is not timm.models.ResNet:
        raise BoxgraftError(f"{folder} is not one of timm's ResNets")
    net.load_state_dict(load_file(folder / "model.safetensors"))
    return net, mean, std


def _from_checkpoint(file: Path) -> tuple[Any, Tensor, Tensor]:
    weights = read_detectron(file)
    return weights.network(), weights.mean, weights.std


def _standardised(stage: nn.Module) -> nn.Module:
    """The same function, with each filter scaled so that its batch norm sees unit variance.

    The norms undo any scale, so ImageNet recipes leave filters of very different sizes. This lets one
    AdamW rate serve them all. It multiplies a filter's rate under SGD by its running variance, so a
    published SGD schedule needs the raw filters.
    """
    for conv, norm in pairwise(module for module in stage.modules() if not list(module.children())):
        if isinstance(conv, nn.Conv2d) and isinstance(norm, nn.BatchNorm2d) and conv.bias is None:
            assert norm.running_mean is not None and norm.running_var is not None
            deviation = (norm.running_var + norm.eps).sqrt()
            conv.weight /= deviation[:, None, None, None]
            norm.running_mean /= deviation
            norm.running_var.fill_(1 - norm.eps)
    return stage
