"""DeFRCN's gradient-decoupled layer (Qiao et al., ICCV 2021)."""

import torch
from torch import Tensor, nn


class DecoupledLayer(nn.Module):
    """Passes a share of the gradient back to the backbone, and gives one consumer its own affine map."""

    def __init__(self, channels: int, *, affine: bool) -> None:
        super().__init__()
        self.weight = nn.Parameter(torch.ones(channels, 1, 1)) if affine else None
        self.bias = nn.Parameter(torch.zeros(channels, 1, 1)) if affine else None

    def forward(self, x: Tensor, share: float = 0) -> Tensor:
        x = x.detach() + share * (x - x.detach()) if share else x.detach()
        return x if self.weight is None or self.bias is None else x * self.weight + self.bias
