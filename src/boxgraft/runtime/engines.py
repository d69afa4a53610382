"""The two ways to run the backbone: an int8 graph on a CPU, PyTorch on a GPU."""

import threading
from collections.abc import Callable
from contextlib import suppress
from functools import lru_cache
from typing import TYPE_CHECKING
from weakref import WeakKeyDictionary

import torch
from torch import Tensor

from boxgraft.backbones.adapter import Adapter
from boxgraft.devices import device, has_bfloat16
from boxgraft.progress import track
from boxgraft.runtime import cache
from boxgraft.runtime.batching import Batcher
from boxgraft.runtime.compiled import Compiled, machine
from boxgraft.runtime.threads import ON_CPU, side_by_side
from boxgraft.runtime.weights import BackboneId

if TYPE_CHECKING:  # timm is slow to import, and a cached graph needs none of it
    from boxgraft.backbones.vit import Backbone

Engine = Callable[[Tensor], Tensor]
"""Pixels (B, H, W, 3) to tokens (B, rows, columns, channels) in float16, on the CPU, from any thread."""

RECIPE = 4
"""Raise it when the backbone's definition or graph changes, so that cached results are rebuilt."""
AT_ONCE = 32
"""Images or tiles in one pass on a GPU, which bounds its memory."""

_building = threading.Lock()
_adapted: WeakKeyDictionary[Adapter, dict[tuple[BackboneId, str], Engine]] = WeakKeyDictionary()


def precision() -> str:
    """How the backbone runs on this machine."""
    if device().type == "cpu":
        return "int8"
    return "bfloat16" if has_bfloat16("cuda") else "float32"


def engine(backbone: BackboneId, precision: str, adapter: Adapter | None = None) -> Engine:
    """The backbone, ready to run. Detectors on the same weights share it, for as long as `adapter` lives."""
    with _building:
        if adapter is None:
            return _unadapted(backbone, precision)
        own = _adapted.setdefault(adapter, {})
        if (backbone, precision) not in own:
            own[backbone, precision] = _engine(backbone, precision, adapter)
        return own[backbone, precision]


def int8_graph(backbone: BackboneId, adapter: Adapter | None = None) -> Compiled | None:
    """The backbone in ONNX, for one image at a time. None if only PyTorch can run it."""
    with suppress(KeyError):
        return Compiled.stored(entry(backbone, adapter))
    from boxgraft.runtime.preparing import prepared

    with torch.inference_mode(False), torch.autocast("cpu", enabled=False):
        [built] = [
            prepared(_network(one, adapter)) for one in track([backbone], "Preparing the backbone (once)")
        ]
    Compiled.store(entry(backbone, adapter), built)
    return built


def entry(backbone: BackboneId, adapter: Adapter | None = None) -> str:
    """The name of that graph in the cache."""
    return cache.key("graph", RECIPE, backbone.fingerprint, adapter and adapter.fingerprint, machine())


@lru_cache(maxsize=2)
def _unadapted(backbone: BackboneId, precision: str) -> Engine:
    return _engine(backbone, precision, None)


def _engine(backbone: BackboneId, precision: str, adapter: Adapter | None) -> Engine:
    if precision == "int8" and (graph := int8_graph(backbone, adapter)):
        return _int8_engine(graph)
    return _torch_engine(_network(backbone, adapter), precision)


def _network(backbone: BackboneId, adapter: Adapter | None) -> Backbone:
    from boxgraft.backbones.vit import Backbone

    with torch.random.fork_rng(devices=[]), torch.inference_mode(False):
        network = Backbone(backbone.folder())
        if adapter:
            adapter.merge_into(network.vit)
    return network


def _torch_engine(network: Backbone, precision: str) -> Engine:
    where = device()
    network.to(where)

    def run(pixels: Tensor) -> Tensor:
        with torch.autocast(where.type, torch.bfloat16, enabled=precision == "bfloat16"):
            parts = [network(part.to(where)).half().cpu() for part in pixels.split(AT_ONCE)]
        return torch.cat(parts)

    return Batcher(run)


def _int8_engine(graph: Compiled) -> Engine:
    def run(pixels: Tensor) -> Tensor:
        threads = torch.get_num_threads()  # a worker has its share of the cores
        workers = max(min(threads, ON_CPU, len(pixels) // 2), 1)  # a tile to a core beats splitting each

        def tokens(one: Tensor) -> Tensor:
            return torch.from_numpy(graph(one.contiguous().numpy(), threads // workers)).half()

        if workers == 1:
            return torch.stack(list(map(tokens, pixels)))
        with side_by_side(workers) as pool:
            return torch.stack(list(pool.map(tokens, pixels)))

    return run
