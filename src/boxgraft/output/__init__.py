"""Showing and saving detections."""

from boxgraft.drawing import colour_of, draw
from boxgraft.output.counts import Counts, CountWriter
from boxgraft.output.crops import CropWriter
from boxgraft.output.labels import LABEL_FORMATS, label_writer
from boxgraft.output.pictures import PictureWriter, draw_labels, save_picture
from boxgraft.output.writer import Writer

__all__ = [
    "LABEL_FORMATS",
    "CountWriter",
    "Counts",
    "CropWriter",
    "PictureWriter",
    "Writer",
    "colour_of",
    "draw",
    "draw_labels",
    "label_writer",
    "save_picture",
]
