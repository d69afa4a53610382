"""A model is a base plus domains. Every part is immutable, so a taught model shares them with its parent."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from datetime import date
from functools import cached_property

from boxgraft.inference.base import Base
from boxgraft.inference.domain import Domain
from boxgraft.statistics.gaussian import Gaussian

MOST_CLASSES = 1000
"""That have statistics. A host's have none."""


@dataclass(frozen=True)
class Correction:
    """Things that the base would wrongly give this name, by their RoI features."""

    name: str
    wrong: Gaussian


@dataclass(frozen=True)
class Lesson:
    """The record of one `learn`."""

    method: str
    boxes: dict[str, int]
    images: int
    patches: int
    steps: int
    """Of gradient descent: on a proposer, an adapter, a group softmax layer or a network."""
    date: str | None = None
    held_out: dict[str, float] = field(default_factory=dict)
    """Each class's F1 on examples that were held out, in percent."""
    examples: tuple[str, ...] = ()
    """A short hash of each, so that no later lesson takes one for held out."""


@dataclass(frozen=True)
class Model:
    base: Base
    domains: tuple[Domain, ...] = ()
    corrections: tuple[Correction, ...] = ()
    hidden: tuple[str, ...] = ()
    """Classes of the base that were forgotten."""
    lessons: tuple[Lesson, ...] = ()

    @cached_property
    def grafted(self) -> list[str]:
        """The classes of the domains."""
        return list(dict.fromkeys(name for domain in self.domains for name in domain.classes))

    @cached_property
    def label_of(self) -> dict[str, int]:
        """Every class, hidden ones too."""
        return {name: label for label, name in enumerate(dict.fromkeys([*self.base.classes, *self.grafted]))}

    @cached_property
    def classes(self) -> list[str]:
        """Those that are reported."""
        return [name for name in self.label_of if name not in self.hidden]

    @cached_property
    def learned(self) -> list[str]:
        """Those of them that lessons gave, by any method."""
        names = dict.fromkeys([*self.base.learned, *self.grafted])
        return [name for name in names if name not in self.hidden]

    def after(self, lesson: Lesson) -> Model:
        """The model with this lesson on record, and its classes no longer hidden."""
        hidden = tuple(name for name in self.hidden if name not in lesson.boxes)
        return replace(
            self, hidden=hidden, lessons=(*self.lessons, replace(lesson, date=date.today().isoformat()))
        )

    def without(self, names: set[str]) -> Model:
        """The model with no trace of these classes. Those that the base can't give up are hidden."""
        base, domains = self.base.without(names), (domain.without(names) for domain in self.domains)
        lessons = _relabelled(self.lessons, dict.fromkeys(names))
        return Model(
            base,
            tuple(domain for domain in domains if domain.classes),
            tuple(one for one in self.corrections if one.name not in names),
            tuple(name for name in base.classes if name in names or name in self.hidden),
            tuple(lesson for lesson in lessons if lesson.boxes),
        )

    def renamed(self, names: Mapping[str, str]) -> Model:
        return Model(
            self.base.renamed(names),
            tuple(domain.renamed(names) for domain in self.domains),
            tuple(replace(one, name=names.get(one.name, one.name)) for one in self.corrections),
            tuple(names.get(name, name) for name in self.hidden),
            tuple(_relabelled(self.lessons, names)),
        )


def _relabelled(lessons: tuple[Lesson, ...], names: Mapping[str, str | None]) -> list[Lesson]:
    """A class that is mapped to None is struck out."""
    changed = []
    for lesson in lessons:
        boxes: dict[str, int] = {}
        for old, count in lesson.boxes.items():
            if new := names.get(old, old):
                boxes[new] = boxes.get(new, 0) + count
        held_out = {new: f1 for old, f1 in lesson.held_out.items() if (new := names.get(old, old))}
        changed.append(replace(lesson, boxes=boxes, held_out=held_out))
    return changed
