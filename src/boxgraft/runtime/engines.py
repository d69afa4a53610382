"""The two ways to run the backbone: ONNX Runtime in int8 on a CPU, PyTorch on a GPU."""

import threading
from collections.abc import Callable
from functools import cache as remembered
from functools import lru_cache
from typing import TYPE_CHECKING

import onnxruntime
import torch
from torch import Tensor

from boxgraft.devices import device, has_bfloat16
from boxgraft.progress import track
from boxgraft.runtime import cache
from boxgraft.runtime.batching import Batcher
from boxgraft.runtime.weights import BackboneId

if TYPE_CHECKING:  # timm is slow to import, and a cached graph needs none of it
    from boxgraft.backbones.vit import Backbone

Engine = Callable[[Tensor], Tensor]
"""Pixels (B, H, W, 3) to tokens (B, rows, columns, channels) in float16, on the CPU, from any thread."""

RECIPE = 2
"""Raise it when the backbone's definition or export changes, so that cached results are rebuilt."""
AT_ONCE = 32
"""Images or tiles in one pass on a GPU, which bounds its memory."""

_building = threading.Lock()


def precision() -> str:
    """How the backbone runs on this machine."""
    if device().type == "cpu":
        return "int8"
    return "bfloat16" if has_bfloat16("cuda") else "float32"


def engine(backbone: BackboneId, precision: str) -> Engine:
    """The backbone, ready to run. Every detector on the same weights shares it."""
    with _building:
        return _engine(backbone, precision)


def int8_graph(backbone: BackboneId) -> bytes:
    """The backbone in ONNX, for one image at a time."""
    name = cache.key("onnx", RECIPE, backbone.fingerprint, onnxruntime.__version__)
    if (graph := cache.read(name)) is None:
        from boxgraft.runtime.quantising import quantised

        steps = track([backbone], "Preparing the backbone (once)")
        [graph] = [quantised(_network(one), one.patch) for one in steps]
        cache.write(name, graph)
    return graph


@lru_cache(maxsize=2)
def _engine(backbone: BackboneId, precision: str) -> Engine:
    return _int8_engine(int8_graph(backbone)) if precision == "int8" else _torch_engine(backbone, precision)


def _network(backbone: BackboneId) -> "Backbone":
    from boxgraft.backbones.vit import Backbone

    with torch.random.fork_rng(devices=[]), torch.inference_mode(False):
        return Backbone(backbone.folder())


def _torch_engine(backbone: BackboneId, precision: str) -> Engine:
    where = device()
    network = _network(backbone).to(where)

    def run(pixels: Tensor) -> Tensor:
        with torch.autocast(where.type, torch.bfloat16, enabled=precision == "bfloat16"):
            parts = [network(part.to(where)).half().cpu() for part in pixels.split(AT_ONCE)]
        return torch.cat(parts)

    return Batcher(run)


def _int8_engine(graph: bytes) -> Engine:
    @remembered
    def session(threads: int) -> onnxruntime.InferenceSession:
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = threads
        # The heads run in PyTorch between calls, and need the cores that idle threads would spin on.
        options.add_session_config_entry("session.force_spinning_stop", "1")
        return onnxruntime.InferenceSession(graph, options, providers=["CPUExecutionProvider"])

    def run(pixels: Tensor) -> Tensor:
        with _building:
            own = session(torch.get_num_threads())  # a worker has its share of the cores
        maps = (own.run(None, {"pixels": one.contiguous().numpy()})[0] for one in pixels)
        return torch.stack([torch.from_numpy(one).half() for one in maps])

    return run
