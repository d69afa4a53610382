"""The networks of the `defrcn` family as a model holds them: by their weights, and built when first used."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import TYPE_CHECKING

import torch
import xxhash
from torch import Tensor, nn

from boxgraft.devices import device
from boxgraft.errors import BoxgraftError
from boxgraft.papers.defrcn.design import Design, GeneratorDesign
from boxgraft.runtime.weights import BackboneId
from boxgraft.training.loop import trained

if TYPE_CHECKING:  # timm and torchvision's detection parts are slow to import, and `dinov2` needs neither
    from boxgraft.backbones.resnet import ResNet
    from boxgraft.papers.defrcn.generator import FeatureGenerator
    from boxgraft.papers.defrcn.network import FasterRcnn


def resnet(backbone: BackboneId, standardised: bool = False) -> ResNet:
    """Every detector on the same weights shares it."""
    return _resnet(backbone, standardised, device())


@lru_cache(maxsize=4)
@torch.inference_mode(False)
@torch.no_grad()
def _resnet(backbone: BackboneId, standardised: bool, _: torch.device) -> ResNet:
    from boxgraft.backbones.resnet import ResNet

    return built(lambda: ResNet(backbone.folder(), standardised=standardised))


def built[Module: nn.Module](
    make: Callable[[], Module], seed: int = 0, start: Mapping[str, Tensor] | None = None
) -> Module:
    """A new module on the device, which has the weights of `start` wherever they reach.

    So a layer that has grown keeps its old rows, and the rest is drawn from `seed`.
    """
    with torch.random.fork_rng(devices=[]), torch.no_grad():
        torch.default_generator.manual_seed(seed)
        module = make()
        for name, weight in trained(module).items():
            if start and name in start:
                weight[: len(start[name])] = start[name]
    return module.to(device())


def stored(module: nn.Module) -> dict[str, Tensor]:
    """Those weights, in half precision: no loss in accuracy, and it halves the model file."""
    return {name: one.detach().cpu().half().float().contiguous() for name, one in trained(module).items()}


@torch.inference_mode(False)
def _restored[Module: nn.Module](make: Callable[[], Module], weights: Mapping[str, Tensor]) -> Module:
    module = built(make)
    wanted = trained(module)
    if {name: one.shape for name, one in wanted.items()} != {
        name: one.shape for name, one in weights.items()
    }:
        raise BoxgraftError("the model is damaged: its weights don't fit its network")
    module.requires_grad_(False).load_state_dict(weights, strict=False)
    return module


def _fingerprint(weights: Mapping[str, Tensor], *described: object) -> str:
    digest = xxhash.xxh3_128(repr(described).encode())
    for name in sorted(weights):
        digest.update(weights[name].numpy().tobytes())
    return digest.hexdigest()


@dataclass(frozen=True)
class Network:
    """A Faster R-CNN. Its frozen stages and norms are the backbone's, and are not stored."""

    backbone: BackboneId
    design: Design
    weights: dict[str, Tensor]

    @cached_property
    def classes(self) -> int:
        return len(self.weights["head.classifier.weight"]) - 1

    @cached_property
    def resnet(self) -> ResNet:
        return resnet(self.backbone, self.design.standardised)

    def imagenet(self, calibrator: BackboneId | None) -> nn.Linear | None:
        """The ImageNet classifier of `calibrator`, or else of its own backbone."""
        return (resnet(calibrator) if calibrator else self.resnet).imagenet

    @cached_property
    def module(self) -> FasterRcnn:
        from boxgraft.papers.defrcn.network import FasterRcnn

        return _restored(lambda: FasterRcnn(self.resnet, self.design, self.classes), self.weights)

    @cached_property
    def fingerprint(self) -> str:
        return _fingerprint(self.weights, self.backbone.fingerprint, self.design)


@dataclass(frozen=True)
class Forger:
    """A trained generator, for the first `classes` of a network's classes."""

    design: GeneratorDesign
    classes: int
    weights: dict[str, Tensor]
    history: Tensor
    """Rows of a step, and then the mean and lowest class probability and the features' variance there."""

    @cached_property
    def module(self) -> FeatureGenerator:
        from boxgraft.papers.defrcn.generator import FeatureGenerator

        channels = self.weights["bias"].shape[2]
        bins = math.isqrt(len(self.weights["trunk.0.bias"]) // self.design.width)
        return _restored(lambda: FeatureGenerator(self.design, self.classes, channels, bins), self.weights)

    @cached_property
    def fingerprint(self) -> str:
        return _fingerprint(self.weights, self.design)
