"""What a round of teaching is given.

`learn` adds examples to a class's statistics, and can't take one out. So a round starts from the base with
every box: none counts twice, and one that was deleted leaves no trace. But where the photos need a proposer
of their own, that tunes it anew. So a round that adds only a little builds on the last model instead.
"""

from collections.abc import Callable, Collection, Iterable, Sequence
from functools import reduce
from pathlib import Path
from typing import Literal, NamedTuple

import numpy as np

from boxgraft import Detector
from boxgraft.data import Dataset, LabelledImage
from boxgraft.studio.work import Box, Lesson, Work, iou

Effort = Literal["quick", "auto", "thorough"]
Mark = tuple[str, Box]
"""A box, after the id of its photo."""

GROWTH = 1.5
"""With so many times the examples that a proposer was tuned on, tuning it again pays."""
SAME_THING = 0.3
"""A wrong box of this IoU with an example of its name is just loose. Learning it would hide the example."""


class Taught(NamedTuple):
    """A model, with those fields of its `Lesson` that depend on how it was made."""

    detector: Detector
    founded_on: int
    improved: bool


def to_learn(work: Work, base: Detector) -> list[Mark]:
    """The boxes that a model should know of."""
    marks = [(photo.id, box) for photo in work.photos for box in _uncontradicted(photo.boxes)]
    names = {*base.classes, *(box.name for _, box in marks if not box.wrong)} - set(work.forgotten)
    return [(id, box.but(annotation=None)) for id, box in marks if box.name in names]


def skipped(work: Work, base: Detector) -> list[Mark]:
    """The wrong boxes that no lesson will learn."""
    wrong = [(photo.id, box) for photo in work.photos for box in photo.boxes if box.wrong]
    wanted = set(to_learn(work, base) if wrong else ())
    return [(id, box) for id, box in wrong if (id, box.but(annotation=None)) not in wanted]


def present(work: Work) -> Lesson | None:
    """The last lesson, under the names that its classes have now."""
    return work.lesson and reduce(Lesson.renaming, work.renames[work.lesson.renames :], work.lesson)


def learned(work: Work) -> list[Mark]:
    lesson = present(work)
    return [(id, box) for id, boxes in (lesson.boxes if lesson else {}).items() for box in boxes]


def untaught(work: Work, base: Detector) -> int:
    """The boxes that were added or deleted since the last lesson."""
    return len(
        {mark for mark in learned(work) if mark[1].name not in work.forgotten} ^ set(to_learn(work, base))
    )


def count_examples(marks: Iterable[Mark]) -> int:
    return sum(not box.wrong for _, box in marks)


def by_photo(marks: Iterable[Mark]) -> dict[str, tuple[Box, ...]]:
    grouped: dict[str, tuple[Box, ...]] = {}
    for id, box in marks:
        grouped[id] = (*grouped.get(id, ()), box)
    return grouped


def teach(
    work: Work, base: Detector, last: Detector | None, file_of: Callable[[str], Path], effort: Effort
) -> Taught:
    """A model that knows `to_learn`, which may be built on `last`."""
    marks, old, lesson = to_learn(work, base), set(learned(work)), present(work)
    photos = {photo.id: photo for photo in work.photos}

    def images(chosen: Iterable[Mark], known: Collection[Mark]) -> Dataset | None:
        return (
            Dataset(
                labelled(
                    file_of(id),
                    photos[id].width,
                    photos[id].height,
                    boxes,
                    [(id, box) in known for box in boxes],
                )
                for id, boxes in by_photo(chosen).items()
            )
            or None
        )

    def learn(start: Detector, known: Collection[Mark]) -> Detector:
        new = [(id, box) for id, box in marks if (id, box) not in known]
        names = sorted({box.name for _, box in new if not box.wrong})
        # Known examples go along as ignored boxes: they are not counted again, nor taken for background.
        examples = images((mark for mark in marks if not mark[1].wrong), known) if names else None
        wrong = images((mark for mark in new if mark[1].wrong), ())
        return start.learn(examples, names or None, wrong=wrong, effort=effort)

    if last and lesson and old < set(marks) and _branches(last) > _branches(base):
        few_more = count_examples(marks) < GROWTH * lesson.founded_on
        adapted = _adapted(last) > _adapted(base)
        if few_more or adapted:
            taught = learn(last, old)
            # A new proposer was tuned on the new boxes alone, and all of them will do better.
            enough = few_more and _branches(taught) == _branches(last)
            if enough or adapted:  # An adapted model serves better than a quick one until it is made anew.
                return Taught(taught, lesson.founded_on, enough and lesson.improved)
    return Taught(learn(base, ()), count_examples(marks), improved=False)


def supersedes(slow: Detector, quick: Detector, base: Detector, *, finished: bool) -> bool:
    """More effort may end in the same model, or, if it was stopped before it had adapted, in a lesser one."""

    def course(detector: Detector) -> list[tuple[object, object]]:
        return [(lesson["boxes"], lesson["steps"]) for lesson in detector.describe()["lessons"]]

    return _adapted(slow) > _adapted(base) or (finished and course(slow) != course(quick))


def labelled(
    file: Path, width: int, height: int, boxes: Sequence[Box] = (), ignored: Sequence[bool] = ()
) -> LabelledImage:
    xyxy = np.array([box.xyxy for box in boxes], np.float32).reshape(-1, 4)
    names = [box.name for box in boxes]
    return LabelledImage(
        file, width, height, xyxy, names, np.array(ignored, bool), np.zeros(len(names), bool)
    )


def _uncontradicted(boxes: Sequence[Box]) -> list[Box]:
    def contradicted(wrong: Box) -> bool:
        examples = (box for box in boxes if box.name == wrong.name and not box.wrong)
        return any(iou(wrong.xyxy, example.xyxy) > SAME_THING for example in examples)

    return [box for box in boxes if not (box.wrong and contradicted(box))]


def _branches(detector: Detector) -> int:
    return len(detector.describe()["branches"])


def _adapted(detector: Detector) -> int:
    return sum(domain["adapted"] for domain in detector.describe()["domains"])
