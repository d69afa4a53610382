"""How well detections match labels: VOC07 AP50 and the COCO figures, by class and by group."""

from boxgraft.evaluation.diagnostics import Diagnostics, Foreground
from boxgraft.evaluation.renaming import SYNONYMS, Renaming, renamed, synonyms
from boxgraft.evaluation.report import Evaluation, Scores
from boxgraft.evaluation.scoring import count_boxes, evaluate

__all__ = [
    "SYNONYMS",
    "Diagnostics",
    "Evaluation",
    "Foreground",
    "Renaming",
    "Scores",
    "count_boxes",
    "evaluate",
    "renamed",
    "synonyms",
]
