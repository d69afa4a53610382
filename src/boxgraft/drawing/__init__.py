"""Boxes and names on a picture."""

from boxgraft.drawing.boxes import colour_of, draw

__all__ = ["colour_of", "draw"]
