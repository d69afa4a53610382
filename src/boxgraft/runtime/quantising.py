"""A transformer's linear layers in eight bits, and how much each would cost in accuracy.

Shapes: a layer has I inputs and O outputs.
"""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from boxgraft.backbones.vit import Backbone

HEADROOM = (1.2, 2.2)
"""Ranges are widened so much in the first and the last block. Only real objects excite the later ones."""


@dataclass(frozen=True)
class Int8:
    """A layer whose input is `round((x - centre) / step) + zero`, in a byte."""

    centre: Tensor
    step: Tensor
    zero: int
    weight: Tensor
    """(O, I), whole numbers."""
    scale: Tensor
    """(O,), the step of each row of weights."""
    bias: Tensor

    def __call__(self, x: Tensor) -> Tensor:
        whole = ((x - self.centre) / self.step).round_().clamp_(-self.zero, 255 - self.zero)
        return whole @ self.weight.T * self.scale + self.bias


def calibrated(network: Backbone, pixels: Tensor) -> dict[nn.Module, Int8]:
    """Every linear layer of the blocks, with ranges that suit these pictures (B, H, W, 3)."""
    seen = {}

    def watch(layer: nn.Module, x: Tensor, _: Tensor) -> None:
        seen[layer] = x.amin((0, 1)), x.amax((0, 1)), x.mean((0, 1))

    with _watching(network, watch):
        network(pixels)
    layers, blocks = {}, network.vit.blocks
    for block, headroom in zip(blocks, torch.linspace(*HEADROOM, len(blocks)).tolist(), strict=True):
        for layer in (block.attn.qkv, block.mlp.fc1):  # the norm before them can take away a centre
            low, high, mean = seen[layer]
            reach = _floored((high - low) / 2, 0.5)
            layers[layer] = _rounded(layer, (low + high) / 2, headroom * reach, headroom * reach, mean, 0.6)
        for layer in (block.attn.proj, block.mlp.fc2):
            low, high, mean = seen[layer]
            high = _floored(high.maximum(-low), 0.9)
            # An activation such as GELU has a floor, which needs few of the levels and no headroom.
            below = -low.min() if -low.min() < 0.3 and layer is block.mlp.fc2 else headroom * high
            layers[layer] = _rounded(layer, torch.zeros_like(mean), below, headroom * high, mean, 0.85)
    return layers


def harms(
    network: Backbone, layers: dict[nn.Module, Int8], pixels: Tensor
) -> tuple[Tensor, dict[nn.Module, float]]:
    """The float tokens, and about how much each layer would take from the cosine to them, at worst.

    One backward pass tells it for all layers: along a random direction of the output, the mean square of
    an error's effect is its whole squared length (Hutchinson's estimator).
    """
    harm = {}

    def watch(layer: nn.Module, x: Tensor, y: Tensor) -> None:
        error = layers[layer](x.detach()) - y.detach()

        def weigh(slope: Tensor) -> None:
            harm[layer] = float((slope * error).sum(2).square().mean(1).max() / 2)

        y.requires_grad_().register_hook(weigh)

    with _watching(network, watch), torch.enable_grad():
        tokens = network(pixels)
        last = F.normalize(tokens.chunk(len(network.taps), 3)[-1], dim=3)
        last.backward(torch.randn(last.shape, generator=torch.Generator().manual_seed(0)))
    return tokens.detach(), harm


def within(
    budget: float, layers: dict[nn.Module, Int8], harm: dict[nn.Module, float]
) -> dict[nn.Module, Int8]:
    """The layers that save the most work for their harm, as many as `budget` allows."""
    chosen = {}
    for layer in sorted(layers, key=lambda one: harm[one] / layers[one].weight.numel()):
        if harm[layer] <= budget:
            chosen[layer], budget = layers[layer], budget - harm[layer]
    return chosen


def _floored(reach: Tensor, share: float) -> Tensor:
    """A channel that the pictures left quiet gets the range of the livelier ones."""
    return reach.clamp(min=max(float(reach.quantile(share)), 1e-6))


def _rounded(layer: Any, centre: Tensor, below: Tensor, above: Tensor, mean: Tensor, even: float) -> Int8:
    """The input reaches so far `below` and `above` its centre.

    This is SmoothQuant (Xiao et al., ICML 2023): the weights take over part of each channel's range.
    With an `even` of 1 they would take all, and every channel would fill its byte.
    """
    step = above**even / _floored(layer.weight.norm(dim=0), 0.25) ** (1 - even)
    down, up = (below / step).max(), (above / step).max()
    step, zero = step * (down + up) / 254, int((254 * down / (down + up)).ceil())
    weight = layer.weight * step
    # Without VNNI, x86 adds each two neighbouring products in 16 bits, and 255 * 128 is the most that fits.
    pairs = F.pad(weight, (0, len(step) % 2)).unflatten(1, (-1, 2)).sum(2)
    scale = (weight.abs().amax(1).maximum(pairs.abs().amax(1)) / 127).clamp(min=1e-20)
    whole = (weight / scale[:, None]).round()
    # The bias makes up for the weights' rounding, at the mean input.
    return Int8(centre, step, zero, whole, scale, layer(mean) - whole @ ((mean - centre) / step) * scale)


@contextmanager
def _watching(network: Backbone, watch: Callable[[nn.Module, Tensor, Tensor], None]) -> Iterator[None]:
    """`watch` gets each linear layer of the blocks as it runs, with its input and output."""
    with ExitStack() as hooks:
        for layer in network.vit.blocks.modules():
            if isinstance(layer, nn.Linear):
                hooks.enter_context(layer.register_forward_hook(lambda one, x, y: watch(one, x[0], y)))
        yield
