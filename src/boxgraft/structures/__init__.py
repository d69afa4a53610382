"""Typed containers and box arithmetic. Boxes are float xyxy; none at all is (0, 4)."""

from boxgraft.structures.detections import Detection, Detections

__all__ = ["Detection", "Detections"]
