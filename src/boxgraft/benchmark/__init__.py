"""Protocols that measure how well a detector learns, and at what cost."""

from boxgraft.benchmark.cost import Cost, learn_measured
from boxgraft.benchmark.generalized import GeneralizedFewShot
from boxgraft.benchmark.lists import ShotLists
from boxgraft.benchmark.method import Method
from boxgraft.benchmark.results import Results, Run, Spread, Stage
from boxgraft.benchmark.splits import COCO_SPLIT, VOC_SPLITS

__all__ = [
    "COCO_SPLIT",
    "VOC_SPLITS",
    "Cost",
    "GeneralizedFewShot",
    "Method",
    "Results",
    "Run",
    "ShotLists",
    "Spread",
    "Stage",
    "learn_measured",
]
