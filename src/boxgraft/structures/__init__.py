"""Typed containers and box arithmetic. Boxes are float xyxy; none at all is (0, 4)."""

from boxgraft.structures.detections import Detections

__all__ = ["Detections"]
