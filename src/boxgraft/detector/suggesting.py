"""The photos most worth labelling next.

An object is worth labelling if it is likely to be there, the model is in doubt about it, and it is no near
copy of one that is labelled. Each class gains as the logarithm of its examples, so the photos are picked one
by one, each for what it adds to the classes that have least. A photo as a whole counts as one more object, so
that those where nothing is found have their turn.
"""

import warnings
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextvars import copy_context
from dataclasses import dataclass
from functools import cache
from os import PathLike
from pathlib import Path
from typing import Protocol

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from boxgraft.data import Dataset, Frame, ImageSource, Inputs, LabelledImage
from boxgraft.data.paths import absolute
from boxgraft.data.video import is_video
from boxgraft.defaults import THRESHOLD
from boxgraft.errors import BoxgraftError
from boxgraft.heads import pooling
from boxgraft.progress import track, watcher
from boxgraft.structures import Detections, ops

Photos = str | PathLike[str] | Iterable[str | PathLike[str]]

FAINT, MOST_FOUND = 0.1, 500
"""Doubt is judged on so many of the detections that reach this score."""
SAME_OBJECT = 0.5
"""Detections of this IoU are guesses about one object."""
MOST_OBJECTS, MOST_COMPARED, CHANNELS = 16, 120, 256
"""To bound time and memory: a photo's most doubtful objects, some labelled photos, and a projection."""
COPY = 8
"""An object loses its cosine to the nearest labelled one, to this power, so only near copies lose much."""
LEAST_DOUBT = 0.1
"""Even an object that the model is sure of is one more example."""
UNSURE, ALIKE = 0.5, 0.55
"""From this doubt, and from this cosine, a reason speaks of them."""


class Looking(Protocol):
    """As much of a `Detector` as is needed here."""

    @property
    def classes(self) -> list[str]: ...
    @property
    def taught_classes(self) -> list[str]: ...
    def detect_dataset(self, dataset: Dataset, threshold: float) -> Iterator[Detections]: ...
    def feature_map(self, image: ImageSource) -> Tensor: ...


class Suggestions(list[Path]):
    """Paths, best first."""

    def __init__(self, reasons: dict[Path, str]) -> None:
        super().__init__(reasons)
        self.reasons = reasons
        """For each path, why it is worth labelling."""


@dataclass(frozen=True, eq=False)
class Glance:
    """What a model makes of one photo. Row 0 of `features`, `scores` and `doubts` is the photo as a whole."""

    found: Detections
    found_doubts: list[float]
    """For each detection. Of several on one object, the best carries the doubt."""
    features: Tensor
    scores: Tensor
    doubts: Tensor
    names: list[str]
    """The class of each row, or "" for the photo."""
    remark: str


def _warn(error: BoxgraftError) -> None:
    warnings.warn(f"skipped {error}", stacklevel=1)


def suggest(
    detector: Looking,
    photos: Photos,
    count: int,
    labelled: Dataset | None = None,
    on_error: Callable[[BoxgraftError], object] = _warn,
) -> Suggestions:
    """A file that can't be read is passed to `on_error`, and left out."""
    paths = list(photos) if isinstance(photos, Iterable) and not isinstance(photos, str) else [photos]
    if not all(isinstance(path, str | PathLike) for path in paths):
        raise BoxgraftError("suggest takes the paths of photos, or of folders of them")
    done = [image for image in labelled or [] if image.names]
    taken = {absolute(image.source) for image in done if isinstance(image.source, Path)}
    listed = Inputs(paths, on_error=on_error).files
    files = [file for file in listed if not (is_video(file) or absolute(file) in taken)]
    glances = {
        frame.path: glance(detector, _bare(frame))
        for frame in track(Inputs(files, on_error=on_error) if files else (), "Looking at photos", len(files))
    }
    if not glances:
        raise BoxgraftError("there is no photo to suggest: none is both readable and unlabelled")
    known = [glance(detector, image) for image in track(done, "Looking at labelled photos")]
    files = list(glances)
    return Suggestions({files[place]: why for place, why in choose(list(glances.values()), known, count)})


@torch.no_grad()
def glance(detector: Looking, image: LabelledImage) -> Glance:
    """Doubt is about the taught classes, if there are any."""
    found = faint_detections(detector, image, FAINT)[:MOST_FOUND]
    objects = list(_objects(found, set(detector.taught_classes or detector.classes)))
    doubt_of = {place: doubt for place, _, doubt, _ in objects}
    kept = sorted(objects, key=lambda each: -each[2])[:MOST_OBJECTS]

    tokens = detector.feature_map(image.source)
    rows, columns, channels = tokens.shape
    whole = torch.tensor([[0.0, 0.0, image.width, image.height]])
    boxes = torch.cat([whole, torch.tensor(found.xyxy[[place for place, *_ in kept]])])
    pooled = pooling.mean(tokens, boxes * torch.tensor([columns / image.width, rows / image.height] * 2))

    shown = [name for place, name, _, _ in objects if found.scores[place] >= THRESHOLD]
    unsure = Counter(words for _, _, doubt, words in objects if doubt >= UNSURE)
    remarks = [f"{words} ({n} times)" if n > 1 else words for words, n in unsure.most_common(2)]
    return Glance(
        found,
        [doubt_of.get(place, 0.0) for place in range(len(found))],
        (pooled @ _projection(channels)).half(),
        torch.tensor([1.0, *(found.scores[place] for place, *_ in kept)]),
        torch.tensor([0 if objects else UNSURE, *(doubt for _, _, doubt, _ in kept)]).clamp(min=LEAST_DOUBT),
        ["", *(name for _, name, _, _ in kept)],
        ", ".join(remarks) or ("sure of what it found" if shown else "nothing found"),
    )


def faint_detections(detector: Looking, image: LabelledImage, threshold: float) -> Detections:
    """On cached features, and without a progress bar for this one image."""
    quiet = copy_context()
    quiet.run(watcher.set, lambda *_: None)
    return quiet.run(list, detector.detect_dataset(Dataset([image]), threshold))[0]


def choose(pool: Sequence[Glance], known: Sequence[Glance], count: int) -> list[tuple[int, str]]:
    """Places in `pool`, best first, each with its reason. The `known` photos are labelled already."""
    photos = [*pool, *known]
    owners = torch.repeat_interleave(torch.tensor([len(one.names) for one in photos]))
    names, labels = np.unique([name for one in photos for name in one.names], return_inverse=True)
    scores, doubts = torch.cat([one.scores for one in photos]), torch.cat([one.doubts for one in photos])
    # All features share much. What tells them apart is how they differ from their mean.
    features = torch.cat([one.features for one in photos]).float()
    features = F.normalize(features - features.mean(0))

    def examples(amounts: Tensor) -> Tensor:
        """(photos, classes). As in a lesson, the n objects of a class in one photo count as the root of n."""
        sums = torch.zeros(len(photos), len(names))
        sums.index_put_((owners, torch.from_numpy(labels)), amounts, accumulate=True)
        return sums.minimum(sums.sqrt())

    def likeness(photo: int) -> Tensor:
        return (features @ features[owners == photo].T).amax(1)

    held, nearest = examples(scores), torch.zeros(len(features))
    have = 1 + held[len(pool) :].sum(0)
    for photo in range(len(pool), len(photos), len(known) // MOST_COMPARED + 1):
        nearest = nearest.maximum(likeness(photo))
    chosen: dict[int, str] = {}
    for _ in range(min(count, len(pool))):
        worth = scores * doubts * (1 - nearest**COPY).clamp(min=1e-3)  # so doubt still ranks the copies
        gains = (examples(worth) / have).log1p().sum(1)[: len(pool)]
        gains[list(chosen)] = -1
        alike = likeness(best := int(gains.argmax()))
        helped = owners[(owners < len(pool)) & (alike >= ALIKE) & (alike > nearest + 1e-3)].unique()
        chosen[best] = f"{pool[best].remark}; {_variety(best, helped.tolist(), bool(known or chosen))}"
        have, nearest = have + held[best], nearest.maximum(alike)
    return list(chosen.items())


def _bare(frame: Frame) -> LabelledImage:
    none = np.zeros(0, bool)
    return LabelledImage(frame.path, *frame.image.size, np.zeros((0, 4), np.float32), [], none, none)


def _variety(place: int, helped: list[int], after_others: bool) -> str:
    if others := len(set(helped) - {place}):
        return f"resembles {others} other unlabelled photo{'s' * (others > 1)}"
    return "adds little to the photos before it" if after_others and not helped else "one of a kind"


def _objects(found: Detections, wanted: set[str]) -> Iterator[tuple[int, str, float, str]]:
    """Each object that may be of a wanted class: its best detection, that class, its doubt, and in words."""
    boxes, scores = torch.tensor(found.xyxy), found.scores.tolist()
    together = (ops.iou(boxes[:, None], boxes) > SAME_OBJECT).numpy()
    taken: set[int] = set()
    for best, name in enumerate(found.names):
        if best in taken:
            continue
        group = [best, *(place for place in together[best].nonzero()[0].tolist() if place not in taken)]
        taken.update(group)
        if not (ours := [found.names[place] for place in group if found.names[place] in wanted]):
            continue
        # Both are 1 at their worst: a score at the threshold, and a second name that is as good as the first.
        whether = min(scores[best] / THRESHOLD, (1 - scores[best]) / (1 - THRESHOLD))
        rival = next((place for place in group if found.names[place] != name), None)
        which = 0 if rival is None else scores[rival] / max(scores[best], THRESHOLD)
        other = ours[0] if name not in wanted else found.names[rival] if rival and which >= UNSURE else None
        words = f"unsure whether {name} or {other}" if other else f"unsure of {name}"
        yield best, ours[0], max(whether, which), words


@cache
def _projection(channels: int) -> Tensor:
    """A random projection keeps the angles between features, nearly."""
    return torch.randn(channels, CHANNELS, generator=torch.Generator().manual_seed(0)) / CHANNELS**0.5
