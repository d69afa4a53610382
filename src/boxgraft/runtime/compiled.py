"""An ONNX graph that OpenVINO runs on the CPU."""

import platform
import threading
from collections import defaultdict
from functools import cache as remembered
from typing import Any

import numpy as np

from boxgraft.runtime import offline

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

    def __init__(self, graph: bytes, floats: str) -> None:
        self.graph, self.floats = graph, floats
        self._idle: dict[int, list[Any]] = defaultdict(list)

    def __call__(self, inputs: np.ndarray, threads: int) -> np.ndarray:
        idle = self._idle[threads]
        try:
            request = idle.pop()
        except IndexError:  # calls to one compiled model would wait for each other
            request = self._request(threads)
        outputs: np.ndarray = request.infer([inputs])[0]
        idle.append(request)
        return outputs

    def _request(self, threads: int) -> Any:
        options = {
            "INFERENCE_PRECISION_HINT": self.floats,
            "INFERENCE_NUM_THREADS": threads,
            "ENABLE_CPU_PINNING": False,  # or every worker would take the same cores
        }
        return _core().compile_model(_core().read_model(self.graph), "CPU", options).create_infer_request()
