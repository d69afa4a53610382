"""How well detections match labels: VOC07 AP50 and the COCO figures, by class and by group."""

from boxgraft.evaluation.report import Evaluation, Scores
from boxgraft.evaluation.scoring import count_boxes, evaluate

__all__ = ["Evaluation", "Scores", "count_boxes", "evaluate"]
