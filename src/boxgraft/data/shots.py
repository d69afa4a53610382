"""Drawing K boxes of each class, as the few-shot benchmarks do (Wang et al. 2020, TFA)."""

import random
from collections import defaultdict
from collections.abc import Iterable

from boxgraft.data.dataset import Dataset
from boxgraft.data.names import as_names, name_key
from boxgraft.errors import BoxgraftError


def sample_shots(dataset: Dataset, classes: str | Iterable[str], shots: int, seed: int) -> Dataset:
    """`shots` boxes of each class, or all that it has, in just the images that hold them.

    A class takes its boxes from one random image after another. Its draw depends only on its name and the
    seed, and a smaller draw is part of a larger one. Difficult and crowd boxes are never drawn.
    """
    if shots < 1:
        raise BoxgraftError(f"the number of shots must be at least 1, not {shots}")
    pools: dict[str, dict[int, list[int]]] = {name_key(name): {} for name in as_names(classes)}
    for number, image in enumerate(dataset):
        for box, (name, ignored) in enumerate(zip(image.names, image.ignored, strict=True)):
            if not ignored and name_key(name) in pools:
                pools[name_key(name)].setdefault(number, []).append(box)

    drawn = []
    for key, pool in pools.items():
        chance = random.Random(f"{seed} {key}")
        order = chance.sample(list(pool), len(pool))
        drawn += [(number, box) for number in order for box in pool[number]][:shots]
    return picked(dataset, drawn)


def picked(dataset: Dataset, boxes: Iterable[tuple[int, int]]) -> Dataset:
    """Just these boxes, each given by its image's number and its own, in just the images that hold them."""
    by_image = defaultdict(list)
    for number, box in sorted(boxes):
        by_image[number].append(box)
    return Dataset((dataset[number].select(own) for number, own in by_image.items()), dataset.summary)
