"""The numbers of a graft. `learn(settings=...)` and `--set` change them by name, such as `adapting.rank`."""

from dataclasses import dataclass, field
from typing import Annotated, Literal

from msgspec import Meta

from boxgraft.heads.discriminant import HeadSettings
from boxgraft.inference.domain import RELATED
from boxgraft.training.schedule import Count, Share, Weight

Rank = Annotated[int, Meta(ge=1, le=256)]
Score = Annotated[float, Meta(ge=0.01, le=0.99)]


@dataclass(frozen=True)
class Sampling:
    """What is gathered from the examples' images."""

    around_example: Count = 24
    """Boxes drawn on each example, by prime sampling."""
    for_class: Count = 400
    negatives: Count = 1500
    """These two are caps, so that a large lesson takes little more memory than a modest one."""
    turned: Annotated[int, Meta(ge=0)] = 30
    """Examples that are also shown at each quarter turn."""
    rank: Rank = 16
    negative_rank: Rank = 96
    """The directions that the statistics of a class keep, and those of its surroundings."""
    alike: Annotated[float, Meta(ge=-1, le=1)] = 0.35
    """An unboxed thing with this cosine to a class may be an instance of it, and is no negative."""
    near: Weight = 3.0
    """Nor is one beyond so many times an example's size from where any example lay."""
    unboxed: Share = 0.4
    """Those two hold if labels are incomplete: if this share of what passes for an example is unboxed."""
    strewn: Count = 24
    strewn_weight: Weight = 0.02
    """Random boxes in each image, or more in few, as negatives. A proposal weighs its quality squared."""


@dataclass(frozen=True)
class Placing:
    """Which domain a lesson joins, and whether it needs a proposer of its own."""

    related: Share = RELATED
    """A lesson joins a domain if its classes have this mean cosine to the nearest of that domain's."""
    found: Share = 0.85
    overlap: Share = 0.77
    """A proposer serves if it finds this share of each class, and its best boxes have this mean IoU."""
    found_again: Share = 0.7
    """For classes that come back with no more examples than before, this share is enough, however loosely."""
    close_ups: bool = True
    """Whether a fine domain also seeks large objects on the base's scale."""


@dataclass(frozen=True)
class Tuning:
    """Of a proposer, on the frozen backbone's features."""

    most_steps: Count = 600
    first_share: Share = 0.4
    """Of the steps, taken before the held-out examples join in."""
    background: Weight = 0.3
    """The weight of patches that are like no class."""


@dataclass(frozen=True)
class Adapting:
    """Of the backbone. It trains in cycles, of which the first leaves out the held-out examples."""

    good_enough: Share = 0.9
    """`auto` adapts if the held-out F1 is more than a standard error below this."""
    varied: Annotated[float, Meta(ge=-1, le=1)] = 0.3
    """But not if the mean cosine between the pictures is below this, as among everyday photos."""
    tolerance: Weight = 5.0
    """Points of held-out accuracy by which the first cycle may fall short of the frozen lesson."""
    steps: Count = 420
    """Of a cycle, at most. A step takes two windows."""
    steps_for_root: Weight = 60.0
    """Below that, so many for each root of the number of examples."""
    thorough_cycles: Count = 4
    """On all examples, where `auto` takes one."""
    strength: Share = 0.7
    """The share of its change that an adapter keeps. In full, it fits the examples at the cost of others."""
    settling_steps: Count = 100
    settling_rate: Weight = 5e-4
    """These two are for the proposer, on whole images through the weakened adapter."""
    rank: Rank = 16
    first_block: Annotated[int, Meta(ge=0)] = 0
    """The blocks before this one stay frozen."""
    rate: Weight = 1e-3
    proposer_rate: Weight = 1.0
    later_rate: Weight = 0.7
    """These two are shares of the rate: for the proposer, and for every cycle but the first."""
    optimiser: Literal["muon", "adamw"] = "muon"
    window: Annotated[int, Meta(ge=4, le=40)] = 16
    """Patches a side."""
    enlargement: Annotated[float, Meta(ge=0.25, le=4)] = 1.5
    """An adapted backbone finds objects this many times as small, so it gets a coarser scale."""
    zoom: tuple[Annotated[float, Meta(ge=0.2, le=5)], Annotated[float, Meta(ge=0.2, le=5)]] = (0.6, 1.4)
    anywhere: Share = 0.125
    """The share of windows that are not cut around an example."""
    turns: Share = 0.8
    """The share of windows that get any quarter turn. The others stay upright."""
    colour: Share = 0.3
    """How far brightness, contrast and saturation vary."""
    background: Weight = 1.0
    legible: Share = 0.75
    """A box with less of itself in a window may lack what tells its class, and teaches only its place."""
    logit_scale: Weight = 12.0
    """Of the cosines of the classifier under which the adapter trains."""
    naming: Weight = 2.0
    """The weight of the classification loss, beside the proposer's."""


@dataclass(frozen=True)
class Calibration:
    """The raw score that is shown as the default threshold follows the scores of held-out examples."""

    share: Share = 0.6
    """Of the mean score of those that are found, where labels are incomplete."""
    prior: Score = 0.42
    prior_weight: Weight = 10.0
    """With no held-out example it is `prior`, which counts for so many."""
    growth: Annotated[float, Meta(gt=0, le=100)] = 1.3
    """Of its odds, when training goes on with the held-out examples, since that makes a proposer surer."""
    highest: Score = 0.47
    """Held-out pictures may be near copies of the others, and then score far above new ones."""
    margin: Weight = 0.25
    """A box is taken for something else if its cosine is this far below that of held-out examples."""


@dataclass(frozen=True)
class GraftSettings:
    sampling: Sampling = field(default_factory=Sampling)
    placing: Placing = field(default_factory=Placing)
    tuning: Tuning = field(default_factory=Tuning)
    adapting: Adapting = field(default_factory=Adapting)
    head: HeadSettings = field(default_factory=HeadSettings)
    calibration: Calibration = field(default_factory=Calibration)
