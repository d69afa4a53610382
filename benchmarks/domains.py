"""Teach the starter sets from other domains, and print the figures of docs/benchmarks.md.

    python benchmarks/domains.py DATA alone half in-a-row one-at-a-time

DATA holds the folders bccd, aquarium, chess and voc. Models are kept in the cache's folder `benchmarks`,
so that a stopped run goes on; delete that folder to measure afresh.
"""

import argparse
import random
import time
from collections import Counter
from functools import partial
from itertools import product
from pathlib import Path

from boxgraft import Dataset, Detector, load_dataset
from boxgraft.defaults import THRESHOLD
from boxgraft.evaluation import evaluate
from boxgraft.runtime import cache

SETS = ("bccd", "aquarium", "chess")
DRAWS = 3


def kept(name, make):
    path = cache.directory() / "benchmarks" / f"{name}.safetensors"
    if not path.exists():
        make().save(path)
    return Detector.load(path)


def learned_alone(data, name):
    return kept(name, lambda: Detector.load().learn(data / name))


def tell(title, detector, data):
    result = detector.evaluate(data, "test")
    by_class = {name: round(scores.ap50) for name, scores in result.by_class.items()}
    print(f"{title}: AP50 {result.novel.ap50:.1f}, COCO AP {result.novel.ap:.1f} {by_class}", flush=True)


def alone(data, _):
    for name in SETS:
        tell(f"{name} alone", learned_alone(data, name), data / name)


def halved(dataset, draw):
    """A random half of each class's boxes. An image that loses all of its own stays, and looks empty."""
    boxes = [(name, n, m) for n, image in enumerate(dataset) for m, name in enumerate(image.names)]
    random.Random(draw).shuffle(boxes)
    stay = {box[1:] for box in sorted(boxes, key=lambda box: box[0])[::2]}
    images = (
        image.select([(n, m) in stay for m in range(len(image.names))]) for n, image in enumerate(dataset)
    )
    return Dataset(images)


def half(data, _):
    """Where a class has ten boxes, it matters which five stay. So there are several draws."""
    for draw, name in product(range(DRAWS), SETS):
        lesson = partial(Detector.load().learn, halved(load_dataset(data / name), draw))
        tell(f"{name} from half the boxes, draw {draw}", kept(f"{name}-half-{draw}", lesson), data / name)


def in_a_row(data, photos):
    taught = learned_alone(data, SETS[0])
    for name in SETS[1:]:
        taught = kept(f"up-to-{name}", lambda name=name, taught=taught: taught.learn(data / name))
    for name in SETS:
        tell(f"{name} after all three", taught, data / name)
    voc = load_dataset(data / "voc", "val")[:photos]
    found = list(taught.detect_dataset(voc, threshold=0))
    before, after = Detector.load().evaluate(voc), evaluate(voc, found, base=taught.base_classes, novel=[])
    print(f"base AP50 on {len(voc)} VOC images: {before.base.ap50:.2f} before, {after.base.ap50:.2f} after")
    shown = (name for each in found for name in each[each.scores >= THRESHOLD].names)
    false = Counter(name for name in shown if name in taught.taught_classes)
    print(f"false boxes for each image: {false.total() / len(voc):.3f} {dict(false)}", flush=True)


def one_at_a_time(data, _):
    """Each lesson sees the boxes of its own class only."""
    chess = load_dataset(data / "chess")

    def teach():
        taught = Detector.load()
        for name in chess.classes:
            taught = taught.learn(Dataset(image for image in chess.only(name) if image.names))
        return taught

    taught, at_once = kept("chess-one-at-a-time", teach), learned_alone(data, "chess")
    tell(
        f"chess one class at a time, on {len(taught.describe()['branches']) - 1} branches",
        taught,
        data / "chess",
    )
    seconds = Counter()
    for number, image in enumerate(load_dataset(data / "chess", "test")[:6]):
        for detector in (taught, at_once):
            start = time.perf_counter()
            detector.detect(image.source)
            seconds[detector] += (time.perf_counter() - start) * (number > 0)  # the first image warms up
    print(f"time to detect, against all at once: {seconds[taught] / seconds[at_once]:.2f}", flush=True)


if __name__ == "__main__":
    parts = {part.__name__.replace("_", "-"): part for part in (alone, half, in_a_row, one_at_a_time)}
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", type=Path)
    parser.add_argument("parts", nargs="+", choices=parts)
    parser.add_argument("--photos", type=int, help="use only so many of VOC's val images")
    arguments = parser.parse_args()
    for part in arguments.parts:
        parts[part](arguments.data, arguments.photos)
