"""The backbone as an ONNX graph whose matrix products, attention's too, are in eight bits.

The right operand of a product keeps to seven bits: without VNNI, AVX2's 16-bit sums would overflow.
"""

import logging
import tempfile
from pathlib import Path
from typing import Any

import torch
from onnx import TensorProto
from onnxruntime.quantization import quantize_dynamic
from timm.layers import Mlp
from timm.models.vision_transformer import Block
from torch import nn

from boxgraft.backbones.vit import Backbone
from boxgraft.runtime import graphs
from boxgraft.runtime.attention import int8_attention


def quantised(network: Backbone, patch: int) -> bytes:
    """The graph, which takes one image at a time. `network` is used up."""
    for block in network.vit.blocks:
        if type(block) is Block and type(block.mlp) is Mlp:
            _balance(block.norm1, block.attn.qkv)
            _balance(block.norm2, block.mlp.fc1)
    model = graphs.traced(
        nn.Sequential(nn.Unflatten(0, (1, -1)), network, nn.Flatten(0, 1)),
        {"pixels": torch.zeros(5 * patch, 7 * patch, 3, dtype=torch.uint8)},
        ["tokens"],
        {"aten::scaled_dot_product_attention": int8_attention},
    )
    level = logging.root.manager.disable
    logging.disable(logging.WARNING)  # the quantiser's advice is meant for us, not for the user
    try:
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder, "int8.onnx")
            quantize_dynamic(
                model,
                path,
                op_types_to_quantize=["MatMul"],
                per_channel=True,
                reduce_range=True,
                extra_options={"DefaultTensorType": TensorProto.FLOAT},
            )
            return path.read_bytes()
    finally:
        logging.disable(level)


def _balance(norm: Any, linear: Any) -> None:
    """The same function, with each channel's range shared evenly by the input and the weights.

    This is SmoothQuant (Xiao et al., ICML 2023), with the norm's gain in place of a measured range.
    """
    scale = (norm.weight.abs().clamp(min=1e-3) / linear.weight.norm(dim=0).clamp(min=1e-6)).sqrt()
    linear.weight *= scale
    for weight in norm.parameters():
        weight /= scale
