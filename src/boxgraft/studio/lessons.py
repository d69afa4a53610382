"""What a round of teaching is given.

`learn` adds examples to a class's statistics, and can't take one out. So a round starts from the base with
every box: none counts twice, and one that was deleted leaves no trace. But where the photos need a proposer
of their own, that tunes it anew. So a round that adds only a little builds on the last model instead.
"""

from collections.abc import Callable, Collection, Iterable, Sequence
from pathlib import Path

import numpy as np

from boxgraft import Detector
from boxgraft.data import Dataset, LabelledImage
from boxgraft.studio.work import Box, Work, iou

Mark = tuple[str, Box]
"""A box, after the id of its photo."""

GROWTH = 1.5
"""With so many times the examples that a proposer was tuned on, tuning it again pays."""
SAME_THING = 0.3
"""A wrong box of this IoU with an example of its name is just loose. Learning it would hide the example."""


def to_learn(work: Work, base: Detector) -> list[Mark]:
    """The boxes that a model should know of."""
    marks = [(photo.id, box) for photo in work.photos for box in _uncontradicted(photo.boxes)]
    names = {*base.classes, *(box.name for _, box in marks if not box.wrong)} - set(work.forgotten)
    return [(id, box.but(annotation=None)) for id, box in marks if box.name in names]


def learned(work: Work) -> list[Mark]:
    return [(id, box) for id, boxes in (work.lesson.boxes if work.lesson else {}).items() for box in boxes]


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
    work: Work, base: Detector, last: Detector | None, file_of: Callable[[str], Path]
) -> tuple[Detector, int]:
    """A model that knows `to_learn`, and its `Lesson.founded_on`. It may build on `last`."""
    marks, old = to_learn(work, base), set(learned(work))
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
        return start.learn(examples, names or None, wrong=images((mark for mark in new if mark[1].wrong), ()))

    if last and work.lesson and _branches(last) > _branches(base):
        few_more = old < set(marks) and count_examples(marks) < GROWTH * work.lesson.founded_on
        # If it opened a branch, that one was tuned on the new boxes alone, and all of them will do better.
        if few_more and _branches(taught := learn(last, old)) == _branches(last):
            return taught, work.lesson.founded_on
    return learn(base, ()), count_examples(marks)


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
