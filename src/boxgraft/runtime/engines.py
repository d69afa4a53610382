"""The two ways to run the backbone: ONNX Runtime in int8 on a CPU, PyTorch on a GPU."""

import logging
import tempfile
from collections.abc import Callable
from functools import lru_cache
from pathlib import Path

import onnxruntime
import torch
from torch import Tensor

from boxgraft.progress import track
from boxgraft.runtime import cache
from boxgraft.runtime.weights import BackboneId

Engine = Callable[[Tensor], Tensor]
"""Pixels (H, W, 3) to tokens (rows, columns, channels), both on the CPU."""

RECIPE = 1
"""Raise it when the backbone's definition or export changes, so that cached results are rebuilt."""


def precision() -> str:
    """How the backbone runs on this machine."""
    return "float32" if torch.cuda.is_available() else "int8"


@lru_cache(maxsize=2)
def engine(backbone: BackboneId, precision: str) -> Engine:
    """The backbone, ready to run. Every detector on the same weights shares it."""
    return _int8_engine(backbone) if precision == "int8" else _torch_engine(backbone)


def _network(backbone: BackboneId) -> torch.nn.Module:
    from boxgraft.models.backbone import (
        Backbone,
    )  # timm is slow to import, and a cached export needs none of it

    with torch.random.fork_rng(devices=[]):
        return Backbone(backbone.folder())


def _torch_engine(backbone: BackboneId) -> Engine:
    device = "cuda" if torch.cuda.is_available() else "cpu"
    network = _network(backbone).to(device)
    return lambda pixels: network(pixels.to(device)).cpu()


def int8_graph(backbone: BackboneId) -> bytes:
    """The backbone in ONNX, for one image at a time."""
    name = cache.key("onnx", RECIPE, backbone.fingerprint, onnxruntime.__version__)
    if (graph := cache.read(name)) is None:
        [graph] = [_export(one) for one in track([backbone], "Preparing the backbone (once)")]
        cache.write(name, graph)
    return graph


def _int8_engine(backbone: BackboneId) -> Engine:
    graph = int8_graph(backbone)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = torch.get_num_threads()
    # The heads run in PyTorch between calls, and need the cores that idle threads would spin on.
    options.add_session_config_entry("session.force_spinning_stop", "1")
    session = onnxruntime.InferenceSession(graph, options, providers=["CPUExecutionProvider"])
    return lambda pixels: torch.from_numpy(session.run(None, {"pixels": pixels.numpy()})[0])


def _export(backbone: BackboneId) -> bytes:
    from onnxruntime.quantization import quantize_dynamic

    from boxgraft.runtime import graphs

    example = torch.zeros(5 * backbone.patch, 7 * backbone.patch, 3, dtype=torch.uint8)
    exact = graphs.traced(_network(backbone), {"pixels": example}, ["tokens"])
    with tempfile.TemporaryDirectory() as folder:
        small = Path(folder, "int8.onnx")
        # Without VNNI, AVX2's 16-bit sums overflow unless the weights keep to seven bits.
        level = logging.root.manager.disable
        logging.disable(logging.WARNING)  # the quantiser's advice is meant for us, not for the user
        quantize_dynamic(exact, small, op_types_to_quantize=["MatMul"], per_channel=True, reduce_range=True)
        logging.disable(level)
        return small.read_bytes()
