"""Defaults that the library and the command line share. This module imports nothing, so `--help` is quick."""

THRESHOLD = 0.5
"""The score below which a detection is not reported. One value serves base and taught classes."""

TEST_SPLITS = ("test", "val")
"""Scoring reads the first of these that a set has."""

BACKBONE = "timm/vit_small_patch14_dinov2.lvd142m"

CHECKPOINTS = (".pkl", ".pth")
"""The suffixes of the files that detectron2 writes."""

ARCHS = ("dinov2", "defrcn")
METHODS = ("graft", "imprint", "niff", "finetune")
STARTERS = ("starter", "starter-fast", "starter-large")
"""The models that ship in the package."""

EFFORTS = ("quick", "auto", "thorough")
