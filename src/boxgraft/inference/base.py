"""The part of a model that no graft changes: what every base offers, and what boxgraft's own share."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, Protocol, Self

from torch import Tensor

from boxgraft.backbones.adapter import Adapter
from boxgraft.heads import rows
from boxgraft.heads.proposer import Proposer
from boxgraft.heads.rows import Classifier
from boxgraft.runtime.views import Picture, View, Views
from boxgraft.runtime.weights import BackboneId
from boxgraft.statistics.classes import Statistics
from boxgraft.structures.results import Result


class Base(Protocol):
    """A `dinov2` or a `defrcn` detector, one of those with imprinted classes, or a host."""

    @property
    def native(self) -> NativeBase:
        """The detector whose backbone and statistics the domains use."""

    @property
    def classes(self) -> tuple[str, ...]:
        """Those that it reports, in the order of its labels."""

    @property
    def learned(self) -> tuple[str, ...]:
        """Those of them that the papers' methods added."""

    def detect(self, views: Views, threshold: float | Tensor) -> Result:
        """Boxes that are merged already. Some may score under the threshold."""

    def without(self, names: set[str]) -> Base:
        """The base with no trace of those of these classes that can be taken out of it."""

    def renamed(self, names: Mapping[str, str]) -> Base: ...

    def describe(self) -> dict[str, Any]:
        """What is particular to this kind, ready for JSON."""


@dataclass(frozen=True)
class NativeBase(ABC):
    """What `train` leaves."""

    backbone: BackboneId
    classes: tuple[str, ...]
    rows: Tensor
    """(C, D + 1), the bias last. Background has no row: its logit is zero."""
    statistics: Statistics

    @property
    def native(self) -> Self:
        return self

    @property
    def learned(self) -> tuple[str, ...]:
        return ()

    @property
    @abstractmethod
    def scale(self) -> int:
        """That of its own pass, as `view` takes it."""

    @abstractmethod
    def view(self, image: Picture, scale: int, adapter: Adapter | None = None) -> View: ...

    @abstractmethod
    def detect(self, views: Views, threshold: float | Tensor, classifier: Classifier | None = None) -> Result:
        """A `classifier` takes the place of the rows. It may know more classes, after the base's own."""

    @property
    def open_proposer(self) -> Proposer | None:
        """The proposer for classes that it was not trained on. None if the network does the proposing."""
        return None

    def views(self, image: Picture) -> Views:
        return Views(image, self.view, image.width * image.height)

    def probabilities(self, features: Tensor) -> Tensor:
        return rows.probabilities(features, self.rows)

    def without(self, names: set[str]) -> Self:
        """Rows stay, or their objects would go to the next best class."""
        return self

    def renamed(self, names: Mapping[str, str]) -> Self:
        return replace(self, classes=tuple(names.get(name, name) for name in self.classes))

    def describe(self) -> dict[str, Any]:
        return {"arch": self.backbone.family, "backbone": self.backbone.name}
