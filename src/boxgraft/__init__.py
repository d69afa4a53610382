"""Teach an object detector new classes from a few boxes."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from boxgraft.data import Dataset, load_dataset
    from boxgraft.detector.detector import Detector
    from boxgraft.detector.training import train
    from boxgraft.errors import BoxgraftError
    from boxgraft.evaluation import Evaluation
    from boxgraft.graft.report import LessonReport
    from boxgraft.hosts.protocol import Host
    from boxgraft.structures import Detection, Detections

__all__ = [
    "BoxgraftError",
    "Dataset",
    "Detection",
    "Detections",
    "Detector",
    "Evaluation",
    "Host",
    "LessonReport",
    "load_dataset",
    "train",
]

_HOMES = {
    "BoxgraftError": "errors",
    "Dataset": "data",
    "Detection": "structures",
    "Detections": "structures",
    "Detector": "detector.detector",
    "Evaluation": "evaluation",
    "Host": "hosts.protocol",
    "LessonReport": "graft.report",
    "load_dataset": "data",
    "train": "detector.training",
}


def __getattr__(name: str) -> object:
    """Imports wait until a name is used, since PyTorch takes seconds and `--help` doesn't need it."""
    if name not in _HOMES:
        raise AttributeError(f"module 'boxgraft' has no attribute {name!r}")
    return getattr(import_module(f"boxgraft.{_HOMES[name]}"), name)
