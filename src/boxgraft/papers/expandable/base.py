"""A base whose own classifier has given way to Expandable-RCNN's, which knows imprinted classes too."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import torch
from torch import Tensor

from boxgraft.heads import rows
from boxgraft.inference.base import Base, NativeBase
from boxgraft.papers.expandable.classifier import GROUPS, Imprinting
from boxgraft.runtime.views import Views
from boxgraft.statistics.gaussian import Gaussian
from boxgraft.structures.results import Result


@dataclass(frozen=True)
class Imprinted:
    """All that is kept of one class. Each example has the same say."""

    weight: Tensor
    """The mean of the embeddings of proposals on its examples (equation 4)."""
    features: Gaussian
    negatives: Gaussian
    """These two stand in for its images when the group softmax layer is fitted again."""


@dataclass(frozen=True)
class ImprintedBase:
    native: NativeBase
    imprinting: Imprinting
    imprinted: dict[str, Imprinted]

    @cached_property
    def classes(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(self.row_names))

    @property
    def learned(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys([*self.native.learned, *self.imprinted]))

    @property
    def row_names(self) -> list[str]:
        """A base class that was given more examples has two rows."""
        return [*self.native.classes, *self.imprinted]

    @cached_property
    def weights(self) -> Tensor:
        return torch.cat(
            [self.imprinting.pretrained[:0], *(one.weight[None] for one in self.imprinted.values())]
        )

    @cached_property
    def _rows(self) -> Tensor:
        return self.imprinting.rows(self.weights)

    def probabilities(self, features: Tensor) -> Tensor:
        by_row = rows.probabilities(self.imprinting.embed(features), self._rows)
        if len(self.classes) == len(self.row_names):
            return by_row
        return by_row @ torch.tensor(
            [[float(row == name) for name in self.classes] for row in self.row_names]
        )

    def detect(self, views: Views, threshold: float | Tensor) -> Result:
        return self.native.detect(views, threshold, self)

    def without(self, names: set[str]) -> Base:
        imprinted = {name: one for name, one in self.imprinted.items() if name not in names}
        proxies = {name: one for name, one in self.imprinting.proxies.items() if name not in names}
        if not imprinted:
            return self.native
        return ImprintedBase(self.native, replace(self.imprinting, proxies=proxies), imprinted)

    def renamed(self, names: Mapping[str, str]) -> ImprintedBase:
        imprinted = {names.get(name, name): one for name, one in self.imprinted.items()}
        proxies = {names.get(name, name): one for name, one in self.imprinting.proxies.items()}
        return ImprintedBase(self.native.renamed(names), replace(self.imprinting, proxies=proxies), imprinted)

    def describe(self) -> dict[str, Any]:
        pairs = zip(self.imprinting.gains.tolist(), self.imprinting.offsets.tolist(), strict=True)
        return self.native.describe() | {"group_softmax": dict(zip(GROUPS, map(list, pairs), strict=True))}
