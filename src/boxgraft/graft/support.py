"""Settling what a lesson teaches, whatever the method: which classes, from which boxes."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from statistics import median

from boxgraft.data import Dataset, LabelledImage, name_key, sample_shots
from boxgraft.errors import BoxgraftError
from boxgraft.inference.model import MOST_CLASSES, Model
from boxgraft.text import some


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
) -> SupportSet:
    words = [*wrong.classes, *data.classes, *model.inborn, *model.taught]
    spelling = {name_key(name): name for name in words}
    images, notes = respelled(data, spelling.values()), []
    empty = any(not image.names for image in [*data, *wrong])
    boxed = count_examples(images)
    if classes is None:
        alone = [name for name in boxed if name in model.classes and name not in model.learned]
        names = [name for name in boxed if name not in alone]
        absent = names or model.learned
        if alone:
            notes.append(f"Base classes were left alone: {some(alone)}. Name them as classes to add to them.")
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
                f"nothing to learn: the data has only base classes ({some(list(boxed))}); "
                "name them as classes to add these examples to them"
            )
        raise BoxgraftError("nothing to learn: the data has no boxes to learn from")
    check_class_count(len({*model.row_names, *names}))

    if shots is None:
        images = [
            image for image in images if not image.names or set(image.without_ignored().names) & set(names)
        ]
    else:
        images = list(sample_shots(Dataset(images), names, shots, seed))
    counts = count_examples(images)
    if short := [name for name in names if counts[name] < (shots or 0)]:
        notes.append(f"Fewer than {shots} boxes were to be had of: {some(short)}.")
    base_images = respelled(base_data, model.names)
    if base_images and not set(count_examples(base_images)) & set(model.inborn):
        raise BoxgraftError(f"the base data has no boxes of the base classes ({some(model.inborn)})")
    return SupportSet({name: counts[name] for name in names}, images, absent, marked, notes, base_images)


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
