"""Attention in eight bits, as ONNX operators. In float it would be half of the backbone's time."""

from typing import Any

import torch

HEADS_BY_TOKENS = [None] * 4
"""The shapes here: (1, heads, tokens, channels), or (1, heads, tokens, tokens)."""


def int8_attention(graph: Any, query: Any, key: Any, value: Any, *_: object) -> Any:
    """What the exporter puts in place of `scaled_dot_product_attention`, which has no mask here."""

    def op(name: str, *inputs: Any, **attributes: Any) -> Any:
        plain = (float, list, torch.Tensor)
        given = (
            graph.op("Constant", value_t=torch.as_tensor(x)) if isinstance(x, plain) else x for x in inputs
        )
        return graph.op(name, *given, **attributes)

    def product(name: str, *inputs: Any) -> Any:
        return op(f"com.microsoft::{name}", *inputs).setType(query.type().with_sizes(HEADS_BY_TOKENS))

    def seven_bits(matrices: Any) -> tuple[Any, Any]:
        """Whole numbers from -64 to 64, and the step of each column."""
        step = op("Add", op("Div", op("ReduceMax", op("Abs", matrices), [2]), 64.0), 1e-12)
        return op("QuantizeLinear", op("Div", matrices, step), 1.0, torch.tensor(0, dtype=torch.int8)), step

    # The softmax ignores what all keys share, so that needn't take up their range.
    key = op("Sub", key, op("ReduceMean", key, [2]))
    key, key_step = seven_bits(op("Transpose", key, perm_i=[0, 1, 3, 2]))
    root = op("Sqrt", op("Cast", op("Gather", op("Shape", query), [3]), to_i=1))
    shares = op("Softmax", product("DynamicQuantizeMatMul", query, key, op("Div", key_step, root)), axis_i=3)

    # Each query has a step of its own. The shares that still round to nothing go to the mean value.
    share_step = op("Div", op("ReduceMax", shares, [3]), 255.0)
    lines = op("QuantizeLinear", op("Flatten", shares, axis_i=3), op("Reshape", share_step, [-1]), axis_i=0)
    mean = op("ReduceMean", value, [2])
    value, value_step = seven_bits(op("Sub", value, mean))
    apart = product("MatMulIntegerToFloat", op("Reshape", lines, op("Shape", shares)), value, 1.0, value_step)
    return op("Add", op("Mul", apart, share_step), mean)
