"""Faster R-CNN C4 from res4 on: all of it that trains. With its decoupled layers, it is DeFRCN."""

import copy

from torch import Tensor, nn
from torchvision.ops import roi_align

from boxgraft.backbones.resnet import NORMS, ResNet
from boxgraft.devices import mixed_precision
from boxgraft.papers.defrcn.decoupling import DecoupledLayer
from boxgraft.papers.defrcn.design import Design
from boxgraft.papers.defrcn.roi_head import RoiHead
from boxgraft.papers.defrcn.rpn import Guesses, Rpn
from boxgraft.runtime.weights import STRIDE


class FasterRcnn(nn.Module):
    """It stays in evaluation mode, in training too, which is what keeps its batch norms frozen."""

    def __init__(self, resnet: ResNet, design: Design, classes: int) -> None:
        super().__init__()
        self.design = design
        self.res4 = _trainable_copy(resnet.res4)
        self.to_rpn = DecoupledLayer(resnet.channels, affine=design.affine)
        self.to_head = DecoupledLayer(resnet.channels, affine=design.affine)
        self.rpn = Rpn(resnet.channels, design.anchors)
        self.head = RoiHead(_trainable_copy(resnet.res5), resnet.width, classes, design)
        self.eval()

    def forward(self, res3: Tensor) -> Tensor:
        with mixed_precision(res3.device):
            return self.res4(res3).float()

    def guess(self, res4: Tensor, gradient: float = 0) -> Guesses:
        """`gradient` is DeFRCN's λ: the share of the gradient that reaches the backbone."""
        return self.rpn(self.to_rpn(res4, gradient))

    def rois(self, res4: Tensor, boxes: Tensor, gradient: float = 0) -> Tensor:
        """(N, channels, bins, bins): the RoI head's input, which NIFF's forged features stand in for."""
        return roi_align(self.to_head(res4, gradient), [boxes], self.design.bins, 1 / STRIDE, aligned=True)


def _trainable_copy(stage: nn.Module) -> nn.Module:
    stage = copy.deepcopy(stage).requires_grad_(True)
    for module in stage.modules():
        if isinstance(module, NORMS):
            module.requires_grad_(False)
    return stage
