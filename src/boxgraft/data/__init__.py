"""Images and their labels: one image loader, one thin reader for each format, one check after them all."""

from boxgraft.data.dataset import Dataset, LabelledImage
from boxgraft.data.formats import FORMATS
from boxgraft.data.images import ImageSource, image_size, load_image
from boxgraft.data.loading import DataSource, load_dataset
from boxgraft.data.names import name_key
from boxgraft.data.shots import sample_shots
from boxgraft.data.summary import Finding, Summary

__all__ = [
    "FORMATS",
    "DataSource",
    "Dataset",
    "Finding",
    "ImageSource",
    "LabelledImage",
    "Summary",
    "image_size",
    "load_dataset",
    "load_image",
    "name_key",
    "sample_shots",
]
