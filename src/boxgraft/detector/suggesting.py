"""The photos most worth labelling next.

Every object that the model sees, however faintly, carries some doubt. Labelling a photo clears the doubt of
its own objects, and in part that of similar objects in other photos. So the photos are picked one by one,
each for the doubt that it clears and the earlier picks have not: a greedy facility location. A photo as a
whole counts as one more object, so that those where nothing is found have their turn.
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
MOST_OBJECTS, MOST_TARGETS, CHANNELS = 16, 2048, 256
"""To bound time and memory: a photo's most doubtful objects, a sample of the pool's, and a projection."""
LEAST_DOUBT = 0.1
"""Even an object that the model is sure of is one more example."""
UNSURE, ALIKE = 0.5, 0.3
"""From this doubt, and from this likeness, a reason speaks of them."""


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
    """What a model makes of one photo. Row 0 of `features` and `doubts` is the photo as a whole."""

    found: Detections
    found_doubts: list[float]
    """For each detection. Of several on one object, the best carries the doubt."""
    features: Tensor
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
    features = torch.cat([one.features for one in pool]).float()
    owners = torch.repeat_interleave(torch.tensor([len(one.names) for one in pool]))
    names = [name for one in pool for name in one.names]
    # A rare class weighs more, since each class counts alike in the end.
    rarity = Counter(names)
    weights = torch.cat([one.doubts for one in pool]) * torch.tensor([rarity[name] for name in names]) ** -0.5
    sample = torch.randperm(len(names), generator=torch.Generator().manual_seed(0))[:MOST_TARGETS]
    # All features share much. What tells them apart is how they differ from their mean.
    centre = torch.cat([features, *(one.features for one in known)]).mean(0)
    targets = F.normalize(features[sample] - centre)

    def likeness(one: Glance, worth: Tensor | float = 1) -> Tensor:
        return (worth * (F.normalize(one.features - centre) @ targets.T).clamp(min=0) ** 2).amax(0)

    # Of two objects that look alike, the doubtful one teaches more.
    reach = torch.stack([likeness(one, (1 + one.doubts[:, None]) / 2) for one in pool])
    cleared = torch.stack([torch.zeros(len(sample)), *map(likeness, known)]).amax(0)
    own = torch.stack([one.doubts.sum() for one in pool])
    chosen: dict[int, str] = {}
    for _ in range(min(count, len(pool))):
        gains = (reach - cleared).clamp_(min=0) @ weights[sample] + 1e-6 * own  # which breaks a tie
        gains[list(chosen)] = -1
        best = int(gains.argmax())
        helped = owners[sample][(reach[best] >= ALIKE) & (reach[best] > cleared + 1e-3)].unique()
        chosen[best] = f"{pool[best].remark}; {_variety(best, helped.tolist(), bool(known or chosen))}"
        cleared = cleared.maximum(likeness(pool[best]))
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
