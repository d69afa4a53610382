"""Low-rank changes to a backbone's linear layers: LoRA (Hu et al., ICLR 2022)."""

from dataclasses import dataclass
from functools import cached_property

import torch
import xxhash
from torch import Tensor, nn


@dataclass(frozen=True, eq=False)
class Adapter:
    """Two adapters with the same numbers are equal, so they share an engine and cached features."""

    factors: dict[str, tuple[Tensor, Tensor]]
    """By a layer's name in timm, such as "blocks.3.attn.qkv": `up` (out, rank) and `down` (rank, in)."""

    @cached_property
    def fingerprint(self) -> str:
        """A hash of the factors, whatever their order, type and device."""
        digest = xxhash.xxh3_128()
        for name in sorted(self.factors):
            for factor in self.factors[name]:
                digest.update(f"{name} {tuple(factor.shape)}".encode())
                digest.update(factor.detach().float().cpu().numpy().tobytes())
        return digest.hexdigest()

    @torch.no_grad()
    def merge_into(self, vit: nn.Module) -> None:
        """Add `up @ down` to each layer's weight, so that the adapted network is no slower."""
        for name, (up, down) in self.factors.items():
            weight = vit.get_parameter(f"{name}.weight")
            weight.add_(up.to(weight) @ down.to(weight))

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Adapter) and other.fingerprint == self.fingerprint

    def __hash__(self) -> int:
        return hash(self.fingerprint)
