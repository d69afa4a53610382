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
