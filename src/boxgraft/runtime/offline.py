"""OpenVINO and ONNX Runtime, imported so that they send nothing. By default both report to their makers."""

import os
import sys
from importlib import import_module
from typing import Any

_CONVERTER = "openvino.tools.ovc"


def openvino() -> Any:
    """The runtime without its model converter, whose import starts the telemetry."""
    if "openvino" not in sys.modules:
        sys.modules[_CONVERTER] = None  # type: ignore[assignment]
        try:
            import_module("openvino")
        finally:
            sys.modules.pop(_CONVERTER, None)
    return import_module("openvino")


def onnxruntime() -> Any:
    """The variable stops the uploader, and the call stops the events of Windows' own tracing."""
    os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
    runtime = import_module("onnxruntime")
    runtime.disable_telemetry_events()
    return runtime


def session(graph: bytes, threads: int | None = None) -> Any:
    """ONNX Runtime on the CPU. Its errors are raised and not logged, and its idle threads leave the cores."""
    runtime = onnxruntime()
    options = runtime.SessionOptions()
    options.log_severity_level = 4
    options.intra_op_num_threads = cores() if threads is None else threads
    options.add_session_config_entry("session.force_spinning_stop", "1")
    return runtime.InferenceSession(graph, options, providers=["CPUExecutionProvider"], enable_fallback=False)


def cores() -> int:
    """The threads to use, as PyTorch would count them. Zero leaves it to the runtime."""
    setting = os.environ.get("OMP_NUM_THREADS", "")
    return int(setting) if setting.isdecimal() else 0
