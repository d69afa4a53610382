"""The RoI head: res5, a spatial mean, a classifier and box deltas.

Shapes: N RoIs, each a map (channels of res4, 7, 7); D pooled features; C classes.
"""

from contextvars import ContextVar
from functools import partial

import torch
from torch import Tensor, nn
from torch.nn import functional as F
from torchvision.models.detection._utils import BoxCoder

from boxgraft.backbones.resnet import NORMS
from boxgraft.devices import mixed_precision
from boxgraft.papers.defrcn.design import COSINE_SCALE, Design

CODER = BoxCoder((10.0, 10.0, 5.0, 5.0))

# Several threads run one head at once, so what a hook sees goes to its own thread's record.
_record: ContextVar[dict[str, Tensor] | None] = ContextVar("record", default=None)


def _watch(place: str, side: str, module: nn.Module, inputs: tuple[Tensor], output: Tensor) -> None:
    if (record := _record.get()) is not None:
        record[place] = (inputs[0] if side == "norm" else output).mean((2, 3), dtype=torch.float32)


class RoiHead(nn.Module):
    def __init__(self, res5: nn.Module, width: int, classes: int, design: Design) -> None:
        super().__init__()
        self.res5, self.cosine = res5, design.cosine
        self.classifier = nn.Linear(width, 1 + classes, bias=not design.cosine)
        """Background comes first, so that new classes only add rows."""
        self.regressor = nn.Linear(width, 4 if design.class_agnostic else 4 * classes)
        for layer, spread in ((self.classifier, 0.01), (self.regressor, 0.001)):
            nn.init.normal_(layer.weight, std=spread)
            if layer.bias is not None:
                nn.init.zeros_(layer.bias)
        for name, module in res5.named_modules():
            if isinstance(module, NORMS):
                module.register_forward_hook(partial(_watch, f"norm {name}", "norm"))
            elif name.partition(".")[2].startswith("act"):
                module.register_forward_hook(partial(_watch, f"activation {name}", "activation"))

    def forward(self, rois: Tensor) -> Tensor:
        """(N, D): the pooled features."""
        with mixed_precision(rois.device):
            maps = self.res5(rois.contiguous(memory_format=torch.channels_last))
        return maps.mean((2, 3), dtype=torch.float32)

    def logits(self, features: Tensor) -> Tensor:
        """(N, 1 + C)"""
        if self.cosine:
            return COSINE_SCALE * F.linear(F.normalize(features), F.normalize(self.classifier.weight))
        return self.classifier(features)

    def deltas(self, features: Tensor) -> Tensor:
        """(N, C, 4)"""
        return self.by_class(self.regressor(features).T).permute(2, 0, 1)

    def by_class(self, rows: Tensor) -> Tensor:
        """Anything with a row for each of the regressor's, as (C, 4, ...)."""
        return rows.unflatten(0, (-1, 4)).expand(self.classifier.out_features - 1, -1, -1)

    def watched(self, rois: Tensor) -> tuple[Tensor, dict[str, Tensor]]:
        """The pooled features, and what NIFF's data watchers see (figure 3), as (N, channels) by place.

        They sit before each frozen norm, after each activation, and before and after the softmax.
        """
        record: dict[str, Tensor] = {}
        token = _record.set(record)
        try:
            features = self(rois)
        finally:
            _record.reset(token)
        return features, record | self.outputs(features)

    def outputs(self, features: Tensor) -> dict[str, Tensor]:
        """What the last two watchers see."""
        logits = self.logits(features)
        return {"logits": logits, "probabilities": logits.softmax(1)}
