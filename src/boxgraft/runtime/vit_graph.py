"""`Backbone.forward` in standard ONNX operators, written straight from the weights.

Shapes: one image of R rows and C columns of patches; T tokens of D channels.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np
import onnx
import torch
from onnx import TensorProto, helper
from timm.layers import GluMlp, Mlp
from timm.models.vision_transformer import Block
from torch import nn

from boxgraft.backbones.vit import Backbone
from boxgraft.runtime.quantising import Int8
from boxgraft.runtime.writing import Writer

_ACTIVATIONS = {
    "GELU": lambda write, x: write.Gelu(x),
    "GELUTanh": lambda write, x: write.Gelu(x, approximate="tanh"),
    "QuickGELU": lambda write, x: write.Mul(x, write.Sigmoid(write.Mul(x, 1.702))),
    "SiLU": lambda write, x: write.Mul(x, write.Sigmoid(x)),
}


def is_writable(network: Backbone) -> bool:
    """Whether its blocks are made of the parts that are known here."""
    return all(
        type(block) is Block
        and type(block.mlp) in (Mlp, GluMlp)
        and type(block.mlp.act).__name__ in _ACTIVATIONS
        and isinstance(block.norm1, nn.LayerNorm)
        and all(
            name in ("norm1", "norm2")
            for name, part in block.named_modules()
            if isinstance(part, nn.LayerNorm)
        )
        for block in network.vit.blocks
    )


def vit_graph(network: Backbone, int8: Mapping[nn.Module, Int8]) -> onnx.ModelProto:
    """From `pixels` (H, W, 3) in uint8 to `tokens` (R, C, 3 * D). Layers not in `int8` stay in float."""
    return _Transformer(network, int8).model()


class _Transformer:
    def __init__(self, network: Backbone, int8: Mapping[nn.Module, Int8]) -> None:
        self.network, self.vit, self.int8, self.write = network, network.vit, int8, Writer()

    def model(self) -> onnx.ModelProto:
        write, vit = self.write, self.vit
        grid = write.Div(write.Shape("pixels", end=2), vit.patch_embed.patch_size)
        tokens = write.Add(self._patches(grid), self._positions(grid))
        tokens = self._norm(write.Concat(self.network.prefix(), tokens, axis=1), vit.norm_pre)
        kept = []
        for number, block in enumerate(vit.blocks, 1):
            tokens = write.Add(tokens, self._attention(tokens, block))
            tokens = write.Add(tokens, self._mlp(tokens, block))
            if number in self.network.taps:
                patches = write.Slice(tokens, [vit.num_prefix_tokens], [np.iinfo(np.int32).max], [1])
                kept.append(self._norm(patches, vit.norm))
        channels = len(kept) * vit.embed_dim
        write.Reshape(write.Concat(*kept, axis=2), write.Concat(grid, [channels], axis=0))
        write.nodes[-1].output[0] = "tokens"
        return write.model(
            [helper.make_tensor_value_info("pixels", TensorProto.UINT8, [None, None, 3])],
            [helper.make_tensor_value_info("tokens", TensorProto.FLOAT, [None, None, channels])],
        )

    def _patches(self, grid: str) -> str:
        """(1, R * C, D). The normalisation of the pixels is folded into the weights."""
        write, convolution = self.write, self.vit.patch_embed.proj
        patch = convolution.kernel_size[0]
        rows, columns = write.Split(grid, num_outputs=2, results=2)
        cut = write.Reshape("pixels", write.Concat(rows, [patch], columns, [3 * patch], axis=0))
        cut = write.Reshape(write.Transpose(cut, perm=[0, 2, 1, 3]), [1, -1, 3 * patch * patch])
        weight = convolution.weight / self.network.std
        # Whole numbers around zero are exact in sixteen bits.
        bias = (weight * (128 - self.network.mean)).sum((1, 2, 3)) + _bias(convolution)
        centred = write.Sub(write.Cast(cut, to=TensorProto.FLOAT), 128.0)
        return write.Add(write.MatMul(centred, weight.permute(2, 3, 1, 0).flatten(0, 2)), bias)

    def _positions(self, grid: str) -> str:
        """(1, R * C, D), as in `Backbone._positions`."""
        write, side, width = self.write, self.vit.patch_embed.grid_size[0], self.vit.embed_dim
        down, across = (
            write.Resize(torch.eye(side), "", "", write.Concat(length, [side], axis=0), mode="cubic")
            for length in write.Split(grid, num_outputs=2, results=2)
        )
        lines = write.MatMul(down, self.vit.pos_embed[0, -side * side :].reshape(side, -1))
        return write.Reshape(write.MatMul(across, write.Reshape(lines, [-1, side, width])), [1, -1, width])

    def _attention(self, tokens: str, block: Any) -> str:
        write, attention, width = self.write, block.attn, self.vit.embed_dim
        gain = torch.cat([torch.full([width], attention.scale), torch.ones(2 * width)])
        mixed = self._linear(tokens, attention.qkv, block.norm1, gain)
        mixed = write.Reshape(mixed, [1, -1, 3 * attention.num_heads, attention.head_dim])
        query, key, value = write.Split(mixed, axis=2, num_outputs=3, results=3)
        logits = write.MatMul(
            write.Transpose(query, perm=[0, 2, 1, 3]), write.Transpose(key, perm=[0, 2, 3, 1])
        )
        heads = write.MatMul(write.Softmax(logits, axis=3), write.Transpose(value, perm=[0, 2, 1, 3]))
        joined = write.Reshape(write.Transpose(heads, perm=[0, 2, 1, 3]), [1, -1, width])
        return self._linear(joined, attention.proj, gain=getattr(block.ls1, "gamma", 1))

    def _mlp(self, tokens: str, block: Any) -> str:
        write, mlp = self.write, block.mlp
        hidden, activation = self._linear(tokens, mlp.fc1, block.norm2), _ACTIVATIONS[type(mlp.act).__name__]
        if type(mlp) is GluMlp:
            gate, value = write.Split(hidden, axis=2, num_outputs=2, results=2)[:: -1 if mlp.gate_last else 1]
            hidden = write.Mul(activation(write, gate), value)
        else:
            hidden = activation(write, hidden)
        return self._linear(hidden, mlp.fc2, gain=getattr(block.ls2, "gamma", 1))

    def _linear(self, x: str, layer: Any, norm: Any = None, gain: Any = 1) -> str:
        """`gain * layer(norm(x))`"""
        write, small = self.write, self.int8.get(layer)
        if small is None:
            return write.Add(write.MatMul(self._norm(x, norm), layer.weight.T * gain), _bias(layer) * gain)
        steps = self._norm(x, norm, small.centre, small.step) if norm else write.Mul(x, 1 / small.step)
        zero = np.uint8(small.zero)
        whole = write.DequantizeLinear(write.QuantizeLinear(steps, 1.0, zero), 1.0, zero)
        scale = small.scale * gain
        signed = (small.weight.T * scale.sign()).to(torch.int8)  # runtimes take a scale to be positive
        weight = write.DequantizeLinear(signed, scale.abs().clamp(min=1e-20), np.zeros(len(scale), np.int8))
        return write.Add(write.MatMul(whole, weight), small.bias * gain)

    def _norm(self, x: str, norm: Any, centre: Any = 0, step: Any = 1) -> str:
        """`(norm(x) - centre) / step`"""
        if not isinstance(norm, nn.LayerNorm):
            return x
        return self.write.LayerNormalization(
            x, norm.weight / step, (_bias(norm) - centre) / step, epsilon=norm.eps
        )


def _bias(layer: Any) -> torch.Tensor:
    return torch.zeros(len(layer.weight)) if layer.bias is None else layer.bias
