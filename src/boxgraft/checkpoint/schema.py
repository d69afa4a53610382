"""Format 2: what a model file's JSON holds. Each `Stored` is the name of a tensor in the same file.

These records are the format. The classes that a model is made of may change freely, as long as `encoding` and
`decoding` follow. To change a record is to change the format: raise `FORMAT`, and migrate the older one.
"""

from typing import Annotated, Literal

from msgspec import Meta, Struct

FORMAT = 2

Stored = str
Weights = dict[str, Stored]
"""A network's, by their names in it."""


class Record(Struct, forbid_unknown_fields=True):
    """A field that is not known is an error, so that no data is dropped unseen."""


class Gaussian(Record):
    count: Annotated[float, Meta(gt=0)]
    mean: Stored
    root: Stored


class Cluster(Record):
    features: Gaussian
    details: Gaussian


class Backbone(Record):
    name: str
    fingerprint: str
    patch: int
    width: int
    family: Literal["dinov2", "defrcn"]


class Statistics(Record):
    counts: tuple[int, ...]
    means: Stored
    within: Stored
    background: Gaussian
    fixed_length: float | None


class Trained(Record):
    backbone: Backbone
    classes: tuple[str, ...]
    rows: Stored
    statistics: Statistics


class Vit(Trained, tag="dinov2", tag_field="kind"):
    patches: int
    lowest: int
    proposer: Weights
    general: Weights


class Design(Record):
    short_side: int
    long_side: int
    anchors: tuple[int, ...]
    proposals: int
    affine: bool
    cosine: bool
    class_agnostic: bool
    bins: int = 7
    standardised: bool = True


class Network(Record):
    design: Design
    weights: Weights


class GeneratorDesign(Record):
    noise: int
    width: int
    depth: int
    kernel: int
    shared_head: bool


class Generator(Record):
    design: GeneratorDesign
    classes: int
    weights: Weights
    history: Stored


class Profile(Record):
    means: Stored
    variances: Stored


class Rcnn(Trained, tag="defrcn", tag_field="kind"):
    network: Network
    preset: str
    unit: float
    profiles: dict[str, Profile]
    importance: dict[str, Weights]
    generator: Generator | None
    tuned: tuple[str, ...]
    prototypes: dict[str, Stored]
    teacher: Network | None
    calibrator: Backbone | None = None


class ImprintedClass(Record):
    weight: Stored
    features: Gaussian
    negatives: Gaussian


class Imprinted(Record, tag="imprinted", tag_field="kind"):
    native: Vit | Rcnn
    centre: Stored
    scale: float
    pretrained: Stored
    proxies: dict[str, Stored]
    gains: Stored
    offsets: Stored
    classes: dict[str, ImprintedClass]


class Hosted(Record, tag="hosted", tag_field="kind"):
    native: Vit
    name: str
    fingerprint: str | None
    revision: Annotated[str, Meta(pattern=r"\A[0-9a-f]{40}\Z")] | None
    host_classes: tuple[str, ...]
    classes: tuple[str, ...]


class TaughtClass(Record):
    examples: Cluster
    views: tuple[Cluster, ...]
    boxes: int
    proposers: tuple[int, ...]
    frame: Annotated[int, Meta(ge=0)]
    pivot: Annotated[float, Meta(gt=0, lt=1)]
    frozen_mean: Stored | None = None


class Negatives(Record):
    names: tuple[str, ...]
    cluster: Cluster
    marked: bool


class Head(Record):
    roi_scale: float
    detail_scale: float
    roi_share: float
    roi_ridge: float
    detail_ridge: float
    own_spread: float
    floor: float
    noise: float
    negative_bias: float
    view_bias: float
    correction_scale: float


class Domain(Record):
    scale: int
    adapter: dict[str, tuple[Stored, Stored]] | None
    proposers: tuple[Weights | None, ...]
    classes: dict[str, TaughtClass]
    negatives: tuple[Negatives, ...]
    head: Head
    close_ups: bool


class Correction(Record):
    name: str
    wrong: Gaussian


class Lesson(Record):
    method: str
    boxes: dict[str, int]
    images: int
    patches: int
    steps: int
    date: str | None
    held_out: dict[str, float]
    examples: tuple[str, ...]


class Model(Record):
    base: Vit | Rcnn | Imprinted | Hosted
    domains: tuple[Domain, ...]
    corrections: tuple[Correction, ...]
    hidden: tuple[str, ...]
    lessons: tuple[Lesson, ...]
