"""Protocols that measure how well a detector learns."""

from boxgraft.benchmark.generalized import GeneralizedFewShot
from boxgraft.benchmark.results import Results, Run, Spread
from boxgraft.benchmark.splits import VOC_SPLITS

__all__ = ["VOC_SPLITS", "GeneralizedFewShot", "Results", "Run", "Spread"]
