"""What a model is made of. Every part is immutable, so a taught model shares them with its parent.

The model file holds these classes field by field: a change here is a change of format.
"""

from dataclasses import dataclass, field, replace
from functools import cached_property

import torch
from torch import Tensor

from boxgraft.heads.proposer import Proposer
from boxgraft.hosts.identity import HostId
from boxgraft.inference.scales import SCALES
from boxgraft.papers.defrcn.networks import Forger, Network
from boxgraft.papers.expandable.classifier import Imprinting
from boxgraft.runtime.weights import BackboneId
from boxgraft.statistics.classes import Statistics
from boxgraft.statistics.gaussian import Gaussian
from boxgraft.statistics.importance import Importance
from boxgraft.statistics.profiles import Profile

MOST_CLASSES = 1000
"""That have a row. A host's have none."""


@dataclass(frozen=True)
class Base:
    """What `train` leaves. Fine-tuning, which changes the network, adds its classes to these."""

    backbone: BackboneId
    classes: tuple[str, ...]
    rows: Tensor
    """(C, D + 1), the bias last. Background has no row: its logit is zero."""
    statistics: Statistics
    general: Proposer | None
    """The proposer before it grew used to the base classes. A new branch starts from a copy."""
    lowest: int = SCALES[0]
    """The lowest rung of its ladder of scales."""


@dataclass(frozen=True)
class Branch:
    """A scale and a proposer. It reports the classes grafted on it, and the first the base classes too.

    A `defrcn` model has one, whose scale is its short side in pixels, and its network does the proposing.
    """

    patches: int
    proposer: Proposer | None


@dataclass(frozen=True)
class Rcnn:
    """What only a model of the `defrcn` family has."""

    network: Network
    scale: str
    """The preset that `forge` and `learn` take by default."""
    unit: float
    """Rows and statistics take the pooled feature divided by this."""
    profiles: dict[str, Profile]
    """By the data watcher's place."""
    importance: dict[str, Importance]
    """By the measure."""
    forger: Forger | None = None
    tuned: tuple[str, ...] = ()
    """The classes that fine-tuning added."""
    prototypes: dict[str, Tensor] = field(default_factory=dict)
    """Their mean examples, for the calibration block."""
    elder: Network | None = None
    """The network before any fine-tuning, if the two detect as an ensemble."""


@dataclass(frozen=True)
class Probe:
    """A second opinion on a taught class, from the detail feature."""

    rows: Tensor
    """(L, D + 1), one from each lesson, the bias last. It gives a clear example 1, and other things 0."""
    worth: float
    """The examples behind it, where n in one image count as the root of n."""


@dataclass(frozen=True)
class Graft:
    """A taught class: its row, and the statistics that stand in for its images."""

    name: str
    branches: tuple[int, ...]
    """Those that report it. There are several if later examples needed another proposer."""
    frame: int
    """The pixels in one of its example images, if it is small in them; else 0."""
    row: Tensor
    """If the model is imprinted, this is the mean of the class's embeddings, with no bias."""
    features: Gaussian
    details: Gaussian
    negatives: Gaussian
    """Of the RoI features of whatever else was in its images."""
    probe: Probe | None = None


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
    """Of gradient descent: on a proposer, a group softmax layer or a network."""


@dataclass(frozen=True)
class Hosting:
    """Someone else's detector, whose classes are reported in place of the base's.

    The base stays for its features, and its rows keep a graft from claiming everyday things.
    """

    identity: HostId
    corrections: tuple[Correction, ...] = ()
    """Of the host's detections, in RoI features."""


@dataclass(frozen=True)
class Model:
    base: Base
    branches: tuple[Branch, ...]
    grafts: tuple[Graft, ...] = ()
    corrections: tuple[Correction, ...] = ()
    hidden: tuple[str, ...] = ()
    """Forgotten base classes. Their rows stay, or their objects would go to the next best class."""
    lessons: tuple[Lesson, ...] = ()
    rcnn: Rcnn | None = None
    imprinting: Imprinting | None = None
    """With this, every graft is an imprinted class."""
    host: Hosting | None = None

    @property
    def inborn(self) -> tuple[str, ...]:
        """The classes that are reported with no graft, hidden ones too."""
        return self.host.identity.classes if self.host else self.base.classes

    @cached_property
    def taught(self) -> dict[str, Graft]:
        return {graft.name: graft for graft in self.grafts}

    @cached_property
    def learned(self) -> list[str]:
        """The classes that lessons gave, by any method."""
        tuned = self.rcnn.tuned if self.rcnn else ()
        return [name for name in dict.fromkeys([*tuned, *self.taught]) if name not in self.hidden]

    @cached_property
    def graft_rows(self) -> Tensor:
        return torch.cat([self.base.rows[:0], *(graft.row[None] for graft in self.grafts)])

    @cached_property
    def rows(self) -> Tensor:
        if self.imprinting:
            return self.imprinting.rows(self.graft_rows[:, :-1])
        return torch.cat([self.base.rows, self.graft_rows])

    @cached_property
    def row_names(self) -> list[str]:
        return [*self.base.classes, *(graft.name for graft in self.grafts)]

    @cached_property
    def names(self) -> list[str]:
        """Every class, reported or not. A label is a place in this list."""
        return list(dict.fromkeys([*self.row_names, *self.inborn]))

    @cached_property
    def label_of(self) -> dict[str, int]:
        return {name: label for label, name in enumerate(self.names)}

    @cached_property
    def classes(self) -> list[str]:
        return [name for name in dict.fromkeys([*self.inborn, *self.taught]) if name not in self.hidden]

    def without(self, names: set[str]) -> "Model":
        """The model with no trace of these grafts and their branches, and these base classes hidden."""
        grafts = [graft for graft in self.grafts if graft.name not in names]
        used = sorted({0}.union(*(graft.branches for graft in grafts)))
        lessons = (
            replace(lesson, boxes={name: n for name, n in lesson.boxes.items() if name not in names})
            for lesson in self.lessons
        )
        imprinting = self.imprinting if grafts else None
        if imprinting:
            proxies = {name: proxy for name, proxy in imprinting.proxies.items() if name not in names}
            imprinting = replace(imprinting, proxies=proxies)
        host = self.host
        if host:
            host = replace(host, corrections=tuple(one for one in host.corrections if one.name not in names))
        return Model(
            self.base,
            tuple(self.branches[number] for number in used),
            tuple(replace(graft, branches=tuple(map(used.index, graft.branches))) for graft in grafts),
            tuple(correction for correction in self.corrections if correction.name not in names),
            tuple(name for name in self.inborn if name in names or name in self.hidden),
            tuple(lesson for lesson in lessons if lesson.boxes),
            self.rcnn,
            imprinting,
            host,
        )
