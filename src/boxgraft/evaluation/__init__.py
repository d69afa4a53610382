"""How well detections match labels: F1, VOC07 AP50 and the COCO figures, by class and by group."""

from boxgraft.evaluation.diagnostics import Diagnostics, Foreground
from boxgraft.evaluation.figures import Scores
from boxgraft.evaluation.renaming import SYNONYMS, Renaming, renamed, synonyms
from boxgraft.evaluation.report import Evaluation
from boxgraft.evaluation.scoring import count_boxes, evaluate
from boxgraft.evaluation.thresholds import OperatingPoint

__all__ = [
    "SYNONYMS",
    "Diagnostics",
    "Evaluation",
    "Foreground",
    "OperatingPoint",
    "Renaming",
    "Scores",
    "count_boxes",
    "evaluate",
    "renamed",
    "synonyms",
]
