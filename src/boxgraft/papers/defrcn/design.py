"""The choices that fix a network's shape. They are stored with its weights."""

from dataclasses import dataclass
from typing import Annotated

from msgspec import Meta

from boxgraft.runtime.weights import STRIDE

Side = Annotated[int, Meta(ge=32, le=4096)]

COSINE_SCALE = 20.0


@dataclass(frozen=True)
class Design:
    """The defaults are DeFRCN's, except for `standardised`."""

    short_side: Side = 800
    long_side: Side = 1333
    anchors: Annotated[tuple[Annotated[int, Meta(ge=1)], ...], Meta(min_length=1, max_length=16)] = (
        32,
        64,
        128,
        256,
        512,
    )
    proposals: Annotated[int, Meta(ge=1, le=4000)] = 1000
    """The RoIs of an image in detection."""
    bins: Annotated[int, Meta(ge=2, le=28)] = 7
    """The side of an RoI's map."""
    standardised: bool = True
    """Whether the filters of res4 and res5 are rescaled so that their norms see unit variance."""
    affine: bool = True
    cosine: bool = False
    """Whether the classifier compares directions, in place of taking inner products."""
    class_agnostic: bool = False
    """Whether one set of box deltas serves all classes."""

    def fitted(self, size: tuple[int, int], zoom: float = 1) -> tuple[int, int]:
        """The width and height at which the network sees an image of this size, in whole cells."""
        factor = min(zoom * self.short_side / min(size), self.long_side / max(size)) / STRIDE
        width, height = (max(round(factor * side), 2) * STRIDE for side in size)
        return width, height


@dataclass(frozen=True)
class GeneratorDesign:
    """The defaults are NIFF's."""

    noise: Annotated[int, Meta(ge=1, le=4096)] = 100
    width: Annotated[int, Meta(ge=1, le=256)] = 8
    depth: Annotated[int, Meta(ge=0, le=32)] = 5
    kernel: Annotated[int, Meta(ge=1, le=13)] = 3
    shared_head: bool = False
    """One head for all classes, which then reach the generator as a one-hot code beside the noise."""
