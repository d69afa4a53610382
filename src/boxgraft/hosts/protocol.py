"""What any detector must offer to be a host."""

from collections.abc import Sequence
from typing import Protocol, runtime_checkable

from numpy.typing import ArrayLike
from PIL import Image

Found = tuple[ArrayLike, ArrayLike, Sequence[str]]
"""Boxes (N, 4) as xyxy in pixels, scores (N,) from 0 to 1, and N names. Tensors serve as arrays."""


@runtime_checkable
class Host(Protocol):
    """Pass such an object to `Detector.load`. It needs no base class."""

    @property
    def classes(self) -> Sequence[str]:
        """Every name that `detect` can give."""

    def detect(self, image: Image.Image, /) -> Found:
        """The objects in an upright RGB picture. Faint ones too, since the caller has the threshold."""
