"""NIFF's feature generator (section 3.3): a thin shared trunk, and a 1x1 head for each class.

The paper names no activation or normalisation. Here each block has a norm over one sample, so that a
feature doesn't depend on its batch, and a leaky ReLU.
"""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from boxgraft.papers.defrcn.design import GeneratorDesign


class FeatureGenerator(nn.Module):
    def __init__(self, design: GeneratorDesign, classes: int, channels: int, bins: int = 7) -> None:
        super().__init__()
        self.design, self.classes, self.bins = design, classes, bins
        width, code = design.width, classes * design.shared_head
        self.trunk = nn.Sequential(
            nn.Linear(design.noise + code, width * bins * bins), nn.Unflatten(1, (width, bins, bins))
        )
        for _ in range(design.depth):
            conv = nn.Conv2d(width, width, design.kernel, padding="same")
            self.trunk.extend([conv, nn.GroupNorm(1, width), nn.LeakyReLU(0.2)])
        heads = 1 if design.shared_head else classes
        self.weight = nn.Parameter(torch.randn(heads, width, channels) / width**0.5)
        self.bias = nn.Parameter(torch.zeros(heads, 1, channels))

    def forward(self, labels: Tensor, generator: torch.Generator) -> Tensor:
        """(N, channels, bins, bins): a fresh feature for each of `labels`."""
        noise = torch.randn(len(labels), self.design.noise, generator=generator).to(labels.device)
        if self.design.shared_head:
            noise = torch.cat([noise, self.design.noise**0.5 * F.one_hot(labels, self.classes)], 1)
            labels = torch.zeros_like(labels)
        cells = self.trunk(noise).flatten(2).mT
        features = torch.baddbmm(self.bias[labels], cells, self.weight[labels])
        return features.unflatten(1, (self.bins, self.bins)).permute(0, 3, 1, 2)
