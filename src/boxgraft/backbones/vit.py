"""The frozen vision transformer, in PyTorch. The CPU's engine is checked against this definition."""

from pathlib import Path
from typing import Any

import timm
import torch
from safetensors.torch import load_file
from timm.models.vision_transformer import VisionTransformer
from torch import Tensor, nn
from torch.nn import functional as F

from boxgraft.errors import BoxgraftError


class Backbone(nn.Module):
    """Pixels (B, H, W, 3) in uint8 to three blocks' normed tokens, (B, H / patch, W / patch, 3 * width)."""

    def __init__(self, folder: Path) -> None:
        super().__init__()
        # The weights are loaded here, not by timm, which would follow whatever source the config names.
        vit: Any = timm.create_model(f"local-dir:{folder}")
        if type(vit) is not VisionTransformer or len(vit.blocks) < 4:
            raise BoxgraftError(f"{folder} is not a plain vision transformer of four blocks or more")
        vit.load_state_dict(load_file(folder / "model.safetensors"))
        self.vit: Any = vit
        depth = len(vit.blocks)
        self.taps = (depth // 2, depth * 3 // 4, depth)
        preprocessing: Any = vit.pretrained_cfg
        self.mean = nn.Buffer(255 * torch.tensor(preprocessing["mean"])[:, None, None])
        self.std = nn.Buffer(255 * torch.tensor(preprocessing["std"])[:, None, None])
        self.eval().requires_grad_(False)

    def forward(self, pixels: Tensor) -> Tensor:
        vit = self.vit
        patches = vit.patch_embed.proj((pixels.permute(0, 3, 1, 2) - self.mean) / self.std)
        rows, columns = patches.shape[2:]
        tokens = (patches + self._positions(rows, columns)).flatten(2).mT
        tokens = vit.norm_pre(torch.cat([self.prefix().expand(pixels.shape[0], -1, -1), tokens], 1))
        kept = []
        for number, block in enumerate(vit.blocks, 1):
            tokens = block(tokens)
            if number in self.taps:
                kept.append(vit.norm(tokens[:, vit.num_prefix_tokens :]))
        return torch.cat(kept, 2).unflatten(1, (rows, columns))

    def prefix(self) -> Tensor:
        """(1, P, width): the class token and the registers, which go before the patches."""
        vit = self.vit
        tokens = torch.cat([one for one in (vit.cls_token, vit.reg_token) if one is not None], 1)
        return tokens if vit.no_embed_class else tokens + vit.pos_embed[:, : vit.num_prefix_tokens]

    def _positions(self, rows: int, columns: int) -> Tensor:
        """The position embedding, resized bicubically. As two matrix products it costs next to nothing."""
        side = self.vit.patch_embed.grid_size[0]
        table = self.vit.pos_embed[0, -side * side :].T.reshape(-1, side, side)
        identity = torch.eye(side, device=table.device)[None, None]
        down, across = (F.interpolate(identity, (n, side), mode="bicubic")[0, 0] for n in (rows, columns))
        return down @ (table @ across.T)
