"""A backbone whose adapter is being trained."""

import torch
from torch import Tensor, nn

from boxgraft.backbones.adapter import Adapter
from boxgraft.backbones.vit import Backbone
from boxgraft.devices import device, has_bfloat16, mixed_precision

LAYERS = ("attn.qkv", "attn.proj", "mlp.fc1")


class LowRank(nn.Module):
    """A frozen linear layer plus `up @ down`, which starts at zero."""

    def __init__(self, linear: nn.Linear, rank: int, generator: torch.Generator) -> None:
        super().__init__()
        self.linear = linear
        self.up = nn.Parameter(torch.zeros(linear.out_features, rank))
        self.down = nn.Parameter(
            torch.randn(rank, linear.in_features, generator=generator) / linear.in_features**0.5
        )

    def forward(self, tokens: Tensor) -> Tensor:
        flat = tokens.flatten(0, -2).to(self.linear.weight.dtype)
        low = flat @ self.down.T
        return self.linear(flat).addmm_(low, self.up.T.to(low.dtype)).unflatten(0, tokens.shape[:-1])


class Adaptable(nn.Module):
    def __init__(self, backbone: Backbone, rank: int, first_block: int, generator: torch.Generator) -> None:
        """`backbone` is used up."""
        super().__init__()
        self.backbone, blocks, where = backbone, backbone.vit.blocks, device()
        for block in blocks:
            # On a CPU the fused kernel is the slower by half, at the length of a window.
            block.attn.fused_attn = where.type != "cpu"
        if has_bfloat16(where.type):  # once, not at every step
            for layer in (one for one in blocks.modules() if isinstance(one, nn.Linear)):
                layer.bfloat16()
        for block in blocks[min(first_block, len(blocks) - 1) :]:
            for name, layer in list(block.named_modules()):
                if name in LAYERS:
                    block.set_submodule(name, LowRank(layer, rank, generator))

    def forward(self, pixels: Tensor) -> Tensor:
        """(H, W, 3) to the map of tokens, on the CPU."""
        with mixed_precision(where := device()):
            return self.backbone(pixels[None].to(where))[0].float().cpu()

    @torch.no_grad()
    def go_on_from(self, adapter: Adapter) -> None:
        """Take over its factors, as far as their rank and their layers are those that train here."""
        for name, layer in self.backbone.vit.named_modules():
            if isinstance(layer, LowRank) and name in adapter.factors:
                up, down = adapter.factors[name]
                rank = min(len(down), len(layer.down))
                layer.up[:, :rank], layer.down[:rank] = up[:, :rank], down[:rank]

    @torch.no_grad()
    def weaken(self, share: float) -> None:
        """Keep this share of the change to each weight."""
        for layer in self.modules():
            if isinstance(layer, LowRank):
                layer.up.mul_(share)

    def adapter(self, share: float = 1) -> Adapter:
        """This share of the change, in half precision, which the model file stores in half the room."""

        def kept(factor: Tensor) -> Tensor:
            return factor.detach().cpu().half().float()

        layers = ((name, one) for name, one in self.backbone.vit.named_modules() if isinstance(one, LowRank))
        return Adapter({name: (kept(share * one.up), kept(one.down)) for name, one in layers})
