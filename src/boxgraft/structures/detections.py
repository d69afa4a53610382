"""What a detector found in one image."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from boxgraft.errors import BoxgraftError

if TYPE_CHECKING:
    import supervision


@dataclass(frozen=True, eq=False)
class Detections:
    """Boxes in pixels of the upright image, best score first."""

    xyxy: NDArray[np.float32]
    scores: NDArray[np.float32]
    names: list[str]
    classes: Sequence[str] = field(default=(), repr=False)
    """All that the detector knows, found here or not."""

    def __len__(self) -> int:
        return len(self.names)

    def __getitem__(self, keep: NDArray[np.bool_] | NDArray[np.intp] | slice) -> "Detections":
        """The detections picked by a mask, indices or a slice."""
        index = np.arange(len(self))[keep]
        return replace(
            self, xyxy=self.xyxy[index], scores=self.scores[index], names=[self.names[i] for i in index]
        )

    def only(self, names: Collection[str]) -> "Detections":
        """The detections with one of these names."""
        wanted = {names} if isinstance(names, str) else set(names)
        return self[np.array([name in wanted for name in self.names], bool)]

    def inside(self, width: int, height: int) -> "Detections":
        """The same boxes cut to an image of this size, as a label must be. A host's may reach past it."""
        xyxy = self.xyxy.clip(0, [width, height, width, height]).astype(np.float32)
        return replace(self, xyxy=xyxy)[(xyxy[:, 2:] - xyxy[:, :2]).prod(1) > 0]

    def to_supervision(self, classes: Sequence[str] | None = None) -> "supervision.Detections":
        """The same boxes for supervision's annotators and trackers, with the names under `class_name`.

        A `class_id` is a position in `classes`, by default the detector's, so it holds from image to image.
        """
        try:
            import supervision
        except ImportError:
            raise BoxgraftError(
                "this needs supervision: pip install '.[supervision]' in boxgraft's folder"
            ) from None

        listed = (self.classes or sorted(set(self.names))) if classes is None else classes
        ids = {name: id for id, name in enumerate(listed)}
        if missing := set(self.names) - set(ids):
            raise BoxgraftError(f"{min(missing)!r} was detected, but is not among the classes given")
        return supervision.Detections(
            xyxy=self.xyxy.copy(),
            confidence=self.scores.copy(),
            class_id=np.array([ids[name] for name in self.names], int),
            data={"class_name": np.array(self.names, str)},
        )
