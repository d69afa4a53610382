"""Showing and saving detections."""

from boxgraft.output.drawing import colour_of, draw
from boxgraft.output.labels import LABEL_FORMATS, label_writer
from boxgraft.output.pictures import PictureWriter, draw_labels, save_picture
from boxgraft.output.writer import Writer

__all__ = [
    "LABEL_FORMATS",
    "PictureWriter",
    "Writer",
    "colour_of",
    "draw",
    "draw_labels",
    "label_writer",
    "save_picture",
]
