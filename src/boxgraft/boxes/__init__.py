"""Typed containers and box arithmetic. Boxes are float xyxy; none at all is (0, 4)."""

from boxgraft.boxes.detections import Detections

__all__ = ["Detections"]
