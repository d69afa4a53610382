"""Someone else's detector as a model's base."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

from torch import Tensor
from torch.nn import functional as F

from boxgraft.data import name_key
from boxgraft.errors import BoxgraftError
from boxgraft.evaluation import SYNONYMS
from boxgraft.hosts.frozen import FrozenHost
from boxgraft.hosts.identity import HostId
from boxgraft.hosts.protocol import Host
from boxgraft.inference.model import Model
from boxgraft.inference.vit_base import VitBase
from boxgraft.runtime.views import Views
from boxgraft.structures.results import Result


@dataclass(frozen=True)
class HostedBase:
    native: VitBase
    """It reports nothing. It stays for its features, and its statistics keep everyday things from grafts."""
    identity: HostId
    classes: tuple[str, ...]
    """The model's name for each of the host's classes."""
    opened: Host | None = field(default=None, compare=False)
    """The host itself, if the caller had it at hand."""

    @property
    def learned(self) -> tuple[str, ...]:
        return ()

    def detect(self, views: Views, threshold: float | Tensor) -> Result:
        boxes, scores, labels = self._host.detect(views.image)
        probabilities = F.one_hot(labels, len(self.classes)) * scores[:, None]
        return Result(boxes, scores, labels, boxes, probabilities)

    def without(self, names: set[str]) -> HostedBase:
        return self

    def renamed(self, names: Mapping[str, str]) -> HostedBase:
        classes = tuple(names.get(name, name) for name in self.classes)
        return replace(self, native=self.native.renamed(names), classes=classes)

    def describe(self) -> dict[str, Any]:
        return {"host": self.identity.name, "host_revision": self.identity.revision, **self.native.describe()}

    @cached_property
    def _host(self) -> FrozenHost:
        return FrozenHost(self.identity, self.opened)


def refuse_host(model: Model, need: str, instead: str) -> None:
    if isinstance(model.base, HostedBase):
        raise BoxgraftError(
            f"{need}, and the host {model.base.identity.name} stays frozen and apart: {instead}"
        )


def with_host(model: Model, identity: HostId, opened: Host) -> Model:
    """`model`'s domains beside this host. What was hidden or corrected of an earlier host stays so."""
    native = model.base.native
    if not isinstance(native, VitBase) or model.base.learned:
        raise BoxgraftError(
            "only grafts on a `dinov2` base can stand beside a host: teach them to the starter"
        )
    spelling, before = {name_key(name): name for name in model.grafted}, set()
    if isinstance(old := model.base, HostedBase):
        spelling |= dict(zip(map(name_key, old.identity.classes), old.classes, strict=True))
        before = set(old.classes)
    classes = tuple(spelling.get(name_key(name), name) for name in identity.classes)
    kept = before & set(classes)
    return replace(
        model,
        base=HostedBase(_in_words(native, [*classes, *model.grafted]), identity, classes, opened),
        hidden=tuple(name for name in model.hidden if name in kept),
        corrections=tuple(one for one in model.corrections if one.name in kept),
    )


def speaking_of(model: Model, names: list[str]) -> Model:
    """A hosted model, ready to be taught these names, which its native base may know in other words."""
    if not isinstance(base := model.base, HostedBase):
        return model
    return replace(model, base=replace(base, native=_in_words(base.native, [*model.label_of, *names])))


def _in_words(native: VitBase, names: list[str]) -> VitBase:
    """Its classes under these names, where one is the same thing: its `sofa` is a host's `couch`.

    A graft of that name would otherwise have to compete with it.
    """
    wanted, held = {name_key(name): name for name in names}, set(map(name_key, native.classes))
    for pairs in SYNONYMS.values():
        for one, other in [*pairs, *(pair[::-1] for pair in pairs)]:
            if other in wanted and other not in held:
                wanted.setdefault(one, wanted[other])
    return native.renamed({name: wanted.get(name_key(name), name) for name in native.classes})
