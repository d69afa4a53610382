"""An ONNX graph, ready to run on the CPU.

OpenVINO runs it where the CPU has 16-bit floats. Elsewhere ONNX Runtime does: on plain AVX2, OpenVINO's int8
products are slower than float32, and the same graph takes half as long again.
"""

import platform
import threading
from collections import defaultdict
from collections.abc import Callable
from functools import cache as remembered
from typing import Any

import numpy as np

from boxgraft.runtime import cache, offline

_loading = threading.Lock()


@remembered
def _core() -> Any:
    with _loading:
        return offline.openvino().Core()


def quickest_floats() -> str:
    """The type that this CPU multiplies fastest, of "bf16", "f16" and "f32"."""
    return str(_core().get_property("CPU", "INFERENCE_PRECISION_HINT").get_type_name())


def machine() -> tuple[str, ...]:
    """What the results of a graph depend on, besides the graph."""
    return platform.machine(), quickest_floats(), offline.openvino().__version__


class Compiled:
    """Any number of threads may call it at once. Whatever is not in int8 runs in `floats`."""

    def __init__(self, graph: bytes, floats: str, name: str | None = None) -> None:
        """With the `name` of its cache entry, its compiled form is kept too, which loads in half the time."""
        self.graph, self.floats, self.name = graph, floats, name
        self._idle: dict[int, list[Any]] = defaultdict(list)
        self._choosing = threading.Lock()

    @staticmethod
    def stored(name: str) -> Compiled | None:
        """What `store` was given. A `KeyError` tells that the cache lacks it."""
        if (content := cache.read(name)) is None:
            raise KeyError(name)
        floats, _, graph = content.partition(b" ")
        return Compiled(graph, floats.decode(), name) if graph else None

    @staticmethod
    def store(name: str, compiled: Compiled | None) -> None:
        cache.write(name, compiled.floats.encode() + b" " + compiled.graph if compiled else b"")

    def __call__(self, inputs: np.ndarray, threads: int) -> np.ndarray:
        idle = self._idle[threads]
        with self._choosing:
            request = idle.pop() if idle else None
        request = request or self._request(threads)  # calls to one compiled model would wait for each other
        outputs: np.ndarray = request(inputs)
        idle.append(request)
        return outputs

    def _request(self, threads: int) -> Callable[[np.ndarray], np.ndarray]:
        if self.floats == "f32":
            session = offline.session(self.graph, threads)
            return lambda inputs: session.run(None, {session.get_inputs()[0].name: inputs})[0]
        request = self._openvino_request(threads)
        return lambda inputs: request.infer([inputs])[0]

    def _openvino_request(self, threads: int) -> Any:
        options = {
            "INFERENCE_PRECISION_HINT": self.floats,
            "INFERENCE_NUM_THREADS": threads,
            "ENABLE_CPU_PINNING": False,  # or every worker would take the same cores
        }
        cpu = [_core().get_property("CPU", one) for one in ("FULL_DEVICE_NAME", "OPTIMIZATION_CAPABILITIES")]
        name = self.name and cache.key("compiled", self.name, cpu, threads)
        if name and (content := cache.read(name)):
            return _core().import_model(content, "CPU", options).create_infer_request()
        model = _core().compile_model(_core().read_model(self.graph), "CPU", options)
        if name:
            cache.write(name, model.export_model().getvalue())
        return model.create_infer_request()
