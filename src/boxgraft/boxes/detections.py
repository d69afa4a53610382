"""What a detector found in one image."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray


@dataclass(frozen=True, eq=False)
class Detections:
    """Boxes in pixels of the upright image, best score first."""

    xyxy: NDArray[np.float32]
    scores: NDArray[np.float32]
    names: list[str]

    def __len__(self) -> int:
        return len(self.names)

    def __getitem__(self, keep: NDArray[np.bool_] | NDArray[np.intp] | slice) -> "Detections":
        """The detections picked by a mask, indices or a slice."""
        index = np.arange(len(self))[keep]
        return Detections(self.xyxy[index], self.scores[index], [self.names[i] for i in index])
