"""What a model is made of. Every part is immutable, so a taught model shares them with its parent.

The model file holds these classes field by field: a change here is a change of format.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import torch
from torch import Tensor

from boxgraft.memory.gaussian import Gaussian
from boxgraft.memory.statistics import Statistics
from boxgraft.models.proposer import Proposer
from boxgraft.runtime.weights import BackboneId

LADDER = (768, 1536, 3072, 6144, 12288, 24576)
"""The scales, in patches to an image. It is short, so that branches often share a pass of the backbone."""


@dataclass(frozen=True)
class Base:
    """What `train` leaves."""

    backbone: BackboneId
    classes: tuple[str, ...]
    rows: Tensor
    """(C, D + 1), the bias last. Background has no row: its logit is zero."""
    statistics: Statistics
    general: Proposer
    """The proposer before it grew used to the base classes. A new branch starts from a copy."""


@dataclass(frozen=True)
class Branch:
    """A scale and a proposer. It reports the classes grafted on it, and the first the base classes too."""

    patches: int
    proposer: Proposer


@dataclass(frozen=True)
class Graft:
    """A taught class: its row, and the statistics that stand in for its images."""

    name: str
    branches: tuple[int, ...]
    """Those that report it. There are several if later examples needed another proposer."""
    frame: int
    """The pixels in one of its example images, if it is small in them; else 0."""
    row: Tensor
    features: Gaussian
    details: Gaussian
    negatives: Gaussian
    """Of the RoI features of whatever else was in its images."""


@dataclass(frozen=True)
class Correction:
    """Things that would wrongly get a name."""

    name: str
    wrong: Gaussian
    """Of RoI features for a base class, and of detail features for a taught one."""
    certain: bool
    """Whether the user said so. If not, they were found unboxed and unlike the examples."""


@dataclass(frozen=True)
class Lesson:
    """The record of one `learn`."""

    method: str
    boxes: dict[str, int]
    images: int
    patches: int
    steps: int
    """Of tuning a proposer; none if the lesson joined a branch."""


@dataclass(frozen=True)
class Model:
    base: Base
    branches: tuple[Branch, ...]
    grafts: tuple[Graft, ...] = ()
    corrections: tuple[Correction, ...] = ()
    hidden: tuple[str, ...] = ()
    """Forgotten base classes. Their rows stay, or their objects would go to the next best class."""
    lessons: tuple[Lesson, ...] = ()

    @cached_property
    def taught(self) -> dict[str, Graft]:
        return {graft.name: graft for graft in self.grafts}

    @cached_property
    def rows(self) -> Tensor:
        return torch.cat([self.base.rows, *(graft.row[None] for graft in self.grafts)])

    @cached_property
    def row_names(self) -> list[str]:
        return [*self.base.classes, *(graft.name for graft in self.grafts)]

    @cached_property
    def names(self) -> list[str]:
        """Every class, hidden ones too. A label is a place in this list."""
        return list(dict.fromkeys(self.row_names))

    @cached_property
    def label_of(self) -> dict[str, int]:
        return {name: label for label, name in enumerate(self.names)}

    @cached_property
    def classes(self) -> list[str]:
        return [name for name in self.names if name not in self.hidden]

    def without(self, names: set[str]) -> "Model":
        """The model with no trace of these grafts and their branches, and these base classes hidden."""
        grafts = [graft for graft in self.grafts if graft.name not in names]
        used = sorted({0}.union(*(graft.branches for graft in grafts)))
        lessons = (
            replace(lesson, boxes={name: n for name, n in lesson.boxes.items() if name not in names})
            for lesson in self.lessons
        )
        return Model(
            self.base,
            tuple(self.branches[number] for number in used),
            tuple(replace(graft, branches=tuple(map(used.index, graft.branches))) for graft in grafts),
            tuple(correction for correction in self.corrections if correction.name not in names),
            tuple(name for name in self.base.classes if name in names or name in self.hidden),
            tuple(lesson for lesson in lessons if lesson.boxes),
        )
