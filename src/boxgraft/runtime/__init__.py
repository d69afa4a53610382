"""Running the backbone: devices, ONNX Runtime, and the caches on disk."""
