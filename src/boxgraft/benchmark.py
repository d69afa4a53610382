"""Protocols that measure how well a detector learns, and at what cost."""

from boxgraft.protocols.cost import Cost, learn_measured
from boxgraft.protocols.generalized import GeneralizedFewShot
from boxgraft.protocols.lists import ShotLists
from boxgraft.protocols.method import Method
from boxgraft.protocols.results import Results, Run, Stage
from boxgraft.protocols.splits import COCO_SPLIT, VOC_SPLITS
from boxgraft.protocols.spread import Spread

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
