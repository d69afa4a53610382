"""The object that users hold, and its file."""

from boxgraft.detector.detector import Detector
from boxgraft.detector.training import train

__all__ = ["Detector", "train"]
