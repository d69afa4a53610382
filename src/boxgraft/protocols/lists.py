"""The published shot lists, `vocsplit` and `cocosplit` (Wang et al. 2020, TFA), as draws from a set."""

import random
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import replace
from os import PathLike
from pathlib import Path

import numpy as np

from boxgraft.data import Dataset, LabelledImage, name_key
from boxgraft.data.formats import parsing
from boxgraft.data.formats.coco import Coco
from boxgraft.data.paths import entries, stem_of
from boxgraft.data.record import Record
from boxgraft.data.shots import picked
from boxgraft.data.tree import Tree
from boxgraft.errors import BoxgraftError
from boxgraft.evaluation.overlaps import iou

_LIST = re.compile(r"box_(\d+)shot_(.+)_train\.txt|full_box_(\d+)shot_(.+)_trainval\.json")
SAME_BOX = 0.9
"""The IoU from which a listed box is one of the set's, whatever rounding came between."""


class ShotLists:
    """A folder with a list for each seed, number of shots and class."""

    def __init__(self, folder: str | PathLike[str]) -> None:
        self.folder = Path(folder).expanduser()
        if not self.folder.is_dir():
            raise BoxgraftError(f"{folder} is not a folder: give `vocsplit` or `cocosplit` as published")

    @property
    def has_splits(self) -> bool:
        """Whether it also says which images to train and to test on, as `cocosplit` does."""
        return (self.folder / "datasplit").is_dir()

    def splits(self, dataset: Dataset) -> tuple[Dataset, Dataset]:
        """The training and the test images among all of COCO's."""
        index = _Index(dataset)

        def part(file: Path) -> Dataset:
            return Dataset(dataset[index.find(file, record.references[0])] for record in _records(file))

        return part(self.folder / "datasplit/trainvalno5k.json"), part(self.folder / "datasplit/5k.json")

    def draw(self, dataset: Dataset, classes: Iterable[str], shots: int, seed: int) -> Dataset:
        """The listed boxes of each class; where there are more than `shots`, a seeded choice of them."""
        index, drawn = _Index(dataset), []
        for name, file in self._lists(classes, shots, seed):
            read = _boxes_listed if file.suffix.lower() == ".json" else _boxes_of_images_listed
            if not (boxes := sorted(set(read(file, index, name)))):
                raise BoxgraftError(f"{file} lists no box of {name!r}")
            drawn += random.Random(f"{seed} {name_key(name)}").sample(boxes, min(shots, len(boxes)))
        # The published protocol learns from a difficult box as from any other.
        return Dataset(replace(one, difficult=np.zeros_like(one.difficult)) for one in picked(dataset, drawn))

    def _lists(self, classes: Iterable[str], shots: int, seed: int) -> Iterator[tuple[str, Path]]:
        folder = self.folder / f"seed{seed}"
        if seed == 0 and not folder.is_dir():
            folder = self.folder
        files = {}
        for entry in entries(folder, _fail):
            if match := _LIST.fullmatch(entry.name.lower()):
                count, name = filter(None, match.groups())
                files[int(count), name_key(name)] = folder / entry.name
        for name in classes:
            if (shots, name_key(name)) not in files:
                raise BoxgraftError(
                    f"{folder} has no list of {shots} shots of {name!r}: neither "
                    f"box_{shots}shot_{name}_train.txt nor full_box_{shots}shot_{name}_trainval.json"
                )
            yield name, files[shots, name_key(name)]


class _Index:
    """A set's images by stem, since the lists' folders are those of their authors' machines."""

    def __init__(self, dataset: Dataset) -> None:
        self.dataset, self._numbers = dataset, defaultdict(list)
        for number, image in enumerate(dataset):
            if isinstance(image.source, Path):
                self._numbers[self._key(image.source.name)].append(number)

    def find(self, file: Path, reference: str) -> int:
        numbers = self._numbers[self._key(reference)]
        if len(numbers) > 1:
            raise BoxgraftError(f"{file}: {reference[-80:]!r} could be any of {len(numbers)} images")
        if not numbers:
            raise BoxgraftError(
                f"{file}: {reference[-80:]!r} is not among the images read; "
                "the lists need all of COCO, or VOC 2007 and 2012 with --train-split trainval"
            )
        return numbers[0]

    @staticmethod
    def _key(reference: str) -> str:
        """COCO 2017 has the images of 2014, without the start of their names."""
        return re.sub(r"^coco_(train|val)2014_", "", stem_of(reference))


def _boxes_of_images_listed(file: Path, index: _Index, name: str) -> Iterator[tuple[int, int]]:
    for line in parsing.lines(file):
        number = index.find(file, line)
        yield from ((number, box) for box in _boxes_of(index.dataset[number], name))


def _boxes_listed(file: Path, index: _Index, name: str) -> Iterator[tuple[int, int]]:
    for record in _records(file):
        image = index.dataset[number := index.find(file, record.references[0])]
        own = _boxes_of(image, name)
        listed = [box.xyxy for box in record.boxes if name_key(box.name) == name_key(name)]
        for overlaps in iou(np.reshape(listed, (-1, 4)), image.xyxy[own]):
            if not overlaps.max(initial=0) >= SAME_BOX:
                raise BoxgraftError(f"{file} lists a box of {name!r} that {image.name} doesn't have")
            yield number, own[overlaps.argmax()]


def _boxes_of(image: LabelledImage, name: str) -> list[int]:
    return [
        box for box, one in enumerate(image.names) if name_key(one) == name_key(name) and not image.crowd[box]
    ]


def _records(file: Path) -> list[Record]:
    with parsing.blaming(file):
        return list(Coco(Tree(file.parent)).read(file))


def _fail(error: BoxgraftError) -> None:
    raise error
