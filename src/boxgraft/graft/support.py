"""Settling what a lesson teaches, whatever the method: which classes, from which boxes."""

import math
from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, replace
from statistics import median

from boxgraft.data import Dataset, LabelledImage, name_key, sample_shots
from boxgraft.defaults import THRESHOLD
from boxgraft.errors import BoxgraftError
from boxgraft.evaluation.matching import match
from boxgraft.inference.model import MOST_CLASSES, Model
from boxgraft.inference.pipeline import Pipeline
from boxgraft.progress import track
from boxgraft.text import some

WELL_KNOWN, CHECKED_ON = 0.7, 24
"""A base class needs no lesson if the model finds this share of its examples, in about so many images."""


@dataclass(frozen=True)
class SupportSet:
    """Every name here is spelled as the model spells it."""

    counts: dict[str, int]
    """The classes to add or refine, and the boxes of each."""
    images: list[LabelledImage]
    """Those with an example, and those with nothing in them."""
    absent: list[str]
    """The classes that the empty pictures are known to lack."""
    wrong: list[LabelledImage]
    """Their boxes are not what their names say. One with no boxes is vouched to hold nothing."""
    notes: list[str]
    base_images: list[LabelledImage]
    """Labelled images of the base classes, for the methods that can use some."""

    @property
    def shots(self) -> int:
        """The boxes of a usual class."""
        return max(round(median(self.counts.values())), 1)


def plan(
    model: Model,
    data: Dataset,
    wrong: Dataset,
    base_data: Dataset,
    classes: Sequence[str] | None,
    shots: int | None,
    seed: int,
    mend_base: bool,
) -> SupportSet:
    """With `mend_base`, examples of a base class are learned too if the base misses them."""
    words = [*wrong.classes, *data.classes, *model.label_of]
    spelling = {name_key(name): name for name in words}
    images, notes = respelled(data, spelling.values()), []
    empty = any(not image.names for image in [*data, *wrong])
    boxed = count_examples(images)
    if classes is None:
        alone = [name for name in boxed if name in model.classes and name not in model.learned]
        if mend_base and alone:
            alone = _found_already(model, images, alone)
        names = [name for name in boxed if name not in alone]
        absent = names or model.learned
        if alone:
            why = ", which the model finds already" if mend_base else ""
            notes.append(
                f"Base classes were left alone: {some(alone)}{why}. Name them as classes to add to them."
            )
    else:
        absent = [spelling.get(name_key(name), name) for name in classes]
        names = [name for name in absent if name in boxed]
        # A known class needs no boxes if the lesson is about what it is not.
        correctable = model.classes if empty or len(wrong) else []
        if missing := [name for name in absent if name not in boxed and name not in correctable]:
            raise BoxgraftError(
                f"the data has no boxes of {some(missing)}; its classes are: {some(list(boxed))}"
            )

    marked = [
        image.without_ignored()
        for image in respelled(wrong, spelling.values())
        if not (image.names and image.ignored.all())
    ]
    if unknown := [name for name in count_examples(marked) if name not in {*model.classes, *names}]:
        raise BoxgraftError(f"boxes are marked as wrong for classes that the model lacks: {some(unknown)}")
    if not (names or any(image.names for image in marked) or (empty and absent)):
        if boxed:
            raise BoxgraftError(
                f"nothing to learn: the data has only base classes ({some(list(boxed))})"
                f"{', which the model finds already' * mend_base}; "
                "name them as classes to add these examples to them"
            )
        raise BoxgraftError("nothing to learn: the data has no boxes to learn from")
    check_class_count(len({*model.base.native.classes, *model.learned, *names}))

    if shots is None:
        images = [
            image for image in images if not image.names or set(image.without_ignored().names) & set(names)
        ]
    else:
        images = list(sample_shots(Dataset(images), names, shots, seed))
    counts = count_examples(images)
    if short := [name for name in names if counts[name] < (shots or 0)]:
        notes.append(f"Fewer than {shots} boxes were to be had of: {some(short)}.")
    base_images = respelled(base_data, model.label_of)
    if base_images and not set(count_examples(base_images)) & set(model.base.classes):
        raise BoxgraftError(f"the base data has no boxes of the base classes ({some(model.base.classes)})")
    return SupportSet({name: counts[name] for name in names}, images, absent, marked, notes, base_images)


def _found_already(model: Model, images: Sequence[LabelledImage], names: Sequence[str]) -> list[str]:
    """Those of these base classes whose examples the model mostly finds."""
    pipeline, trial = Pipeline(model), spread(images, names, CHECKED_ON)
    hits: Counter[str] = Counter()
    for image in track(trial, "Trying the base classes"):
        found = pipeline.detect(image, THRESHOLD, names)
        hits.update(found[match(found, image).right].names)
    boxes = count_examples(trial)
    return [name for name in names if hits[name] >= WELL_KNOWN * boxes[name]]


def spread(images: Sequence[LabelledImage], names: Collection[str], most: int) -> list[LabelledImage]:
    """Up to `most` of the images that have examples of these classes, and one for each class left out."""
    boxed = [image for image in images if not set(names).isdisjoint(image.without_ignored().names)]
    chosen = boxed[:: math.ceil(len(boxed) / most)]
    missing = set(names).difference(count_examples(chosen))
    for image in boxed:
        if not missing.isdisjoint(own := image.without_ignored().names):
            chosen.append(image)
            missing.difference_update(own)
    return chosen


def respelled(images: Iterable[LabelledImage], names: Iterable[str]) -> list[LabelledImage]:
    """The same images, with each of `names` spelled as it is there."""
    spelling = {name_key(name): name for name in names}
    return [replace(one, names=[spelling.get(name_key(name), name) for name in one.names]) for one in images]


def count_examples(images: Iterable[LabelledImage]) -> dict[str, int]:
    """The boxes of each class that are not ignored, in alphabetical order."""
    counts = Counter(name for image in images for name in image.without_ignored().names)
    return {name: counts[name] for name in sorted(counts, key=name_key)}


def check_class_count(count: int) -> None:
    if count > MOST_CLASSES:
        raise BoxgraftError(f"a model holds at most {MOST_CLASSES} classes, and this one would have {count}")
