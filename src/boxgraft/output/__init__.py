"""Showing and saving detections."""

from boxgraft.output.drawing import colour_of, draw

__all__ = ["colour_of", "draw"]
