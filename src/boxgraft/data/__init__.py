"""Images and their labels: one image loader, one thin reader for each format, one check after them all."""

from boxgraft.data.census import ClassCensus, census
from boxgraft.data.dataset import Dataset, LabelledImage
from boxgraft.data.formats import FORMATS
from boxgraft.data.images import ImageSource, image_size, load_image
from boxgraft.data.inputs import Frame, Inputs
from boxgraft.data.loading import DataSource, load_dataset
from boxgraft.data.names import name_key
from boxgraft.data.shots import sample_shots
from boxgraft.data.summary import Finding, Summary

__all__ = [
    "FORMATS",
    "ClassCensus",
    "DataSource",
    "Dataset",
    "Finding",
    "Frame",
    "ImageSource",
    "Inputs",
    "LabelledImage",
    "Summary",
    "census",
    "image_size",
    "load_dataset",
    "load_image",
    "name_key",
    "sample_shots",
]
