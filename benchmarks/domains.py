"""Teach the starter sets from other domains, and print how well it then detects in each.

    python benchmarks/domains.py DATA
    python benchmarks/domains.py DATA alone turned --sets cards steel --split val --seeds 0 1 2 --tag trial

DATA holds a folder for each set, and `voc`. A set is taught from its `train` with no list of classes, and
scored on every class that it labels.

Taught models and finished rows are kept in the cache's folder `benchmarks/TAG`, apart for each choice of
base, effort and settings, so a stopped run goes on. After a change to the code, choose a new tag.

Times are processor seconds. Features in the cache shorten the time to learn, so compare it only between runs
that start with the same cache. The time to detect is for one image at the default threshold, with no cache.
"""

import argparse
import json
import random
import time
from collections import Counter
from dataclasses import replace
from functools import partial, reduce
from itertools import product
from pathlib import Path
from statistics import fmean

import numpy as np
from keeping import kept
from PIL import Image

from boxgraft import BoxgraftError, Dataset, Detector, load_dataset
from boxgraft.cli.loading import read_settings
from boxgraft.data import load_image
from boxgraft.defaults import THRESHOLD
from boxgraft.evaluation import evaluate
from boxgraft.runtime import cache
from boxgraft.text import table

SETS = ("raccoon", "bccd", "aquarium", "chess", "cards", "circuits", "steel", "thermal", "objects")
FOREIGN_TO_VOC = ("raccoon", "bccd", "aquarium", "chess", "cards", "circuits", "steel")
"""The sets whose things everyday photos don't hold. Those of the others lie unlabelled all over VOC."""
TIMED = 3
COLUMNS = {
    "AP50": ".1f",
    "COCO AP": ".1f",
    "F1": ".1f",
    "best F1": ".1f",
    "at": ".2f",
    "report F1": ".1f",
    "learn s": ".1f",
    "detect s": ".2f",
    "false boxes": ".0f",
    "per image": ".3f",
}


class Bench:
    """One seed of one choice of settings. A part yields rows: a group, a set, and what measures it."""

    def __init__(self, given, seed):
        self.given, self.seed = given, seed
        chosen = {"settings": read_settings(sorted(given.set)), "effort": given.effort}
        self.options = {name: value for name, value in chosen.items() if value}
        choice = cache.key(given.data.resolve(), given.base, self.options)[:8]
        self.folder = cache.directory() / "benchmarks" / given.tag / choice / f"seed-{seed}"

    def alone(self):
        for name in self.given.sets:
            yield "alone", name, partial(self.measure, name, [(name, "whole")])

    def half(self):
        """Half of each class's boxes are labelled. The seed picks which, and that matters with ten."""
        for name in self.given.sets:
            yield "half the boxes", name, partial(self.measure, name, [(name, "half")])

    def one_at_a_time(self):
        """Each lesson sees the boxes of its own class only."""
        for name in self.given.sets:
            lessons = [(name, number) for number in range(len(self.train(name).classes))]
            yield "one class at a time", name, partial(self.measure, name, lessons)
            yield "one at a time, reversed", name, partial(self.measure, name, lessons[::-1])

    def turned(self):
        for turns, name in product((1, 2), self.given.sets):
            change = partial(turned, turns=turns)
            yield f"turned by {90 * turns}", name, partial(self.measure, name, [(name, "whole")], change)

    def half_size(self):
        for name in self.given.sets:
            yield "half size", name, partial(self.measure, name, [(name, "whole")], shrunk)
            yield "half size, same frame", name, partial(self.measure, name, [(name, "whole")], distant)

    def suggested(self):
        """The lesson is taught again with ten more photos of `val`: those that `suggest` picks, or any."""
        for name, way in product(self.given.sets, ("suggested", "random")):
            yield f"ten more, {way}", name, partial(self.measure, name, [(name, way)])

    def in_a_row(self):
        """One model learns every set in turn. It is scored on each, and on VOC for what it lost."""
        lessons = [(name, "whole") for name in self.given.sets]
        group = f"in a row ({len(lessons)} sets)"
        for name in self.given.sets:
            yield group, name, partial(self.measure, name, lessons)
        yield "base before", "voc", partial(self.on_voc, [])
        yield f"base after {len(lessons)} sets", "voc", partial(self.on_voc, lessons)

    def merged(self):
        """The models of `alone` are merged into one, which is scored on VOC for what it lost."""
        lessons = [(name, "whole") for name in self.given.sets]
        yield "base before", "voc", partial(self.on_voc, [])
        yield f"base with {len(lessons)} sets merged", "voc", partial(self.on_voc, lessons, apart=True)

    def row(self, group, name, measure):
        key = cache.key(group, name, measure.args[:2], self.given.split, self.given.images)
        return kept(self.folder / "rows" / f"{name}-{key}.json", measure)

    def train(self, name):
        return load_dataset(self.given.data / name, "train")

    def tested(self, name, split):
        """The cap takes images evenly, as a set's files are often sorted by class."""
        images = load_dataset(self.given.data / name, split).with_background()
        count = min(self.given.images or len(images), len(images))
        return Dataset(images[place] for place in np.linspace(0, len(images) - 1, count).round().astype(int))

    def examples(self, name, share):
        """`share` is `whole`, `half`, `suggested`, `random`, or the number of a class."""
        images = self.train(name)
        if isinstance(share, int):
            return Dataset(image for image in images.only(images.classes[share]) if image.names)
        if share in ("suggested", "random"):
            pool = {image.source: image for image in self.tested(name, "val")}
            chosen = random.Random(self.seed).sample(list(pool), 10)
            if share == "suggested":
                chosen = self.taught([(name, "whole")])[0].suggest(pool, 10, labelled=images)
            return Dataset([*images, *(pool[path] for path in chosen)])
        return halved(images, self.seed) if share == "half" else images

    def taught(self, lessons):
        """The base after these lessons, the seconds that all took, and the last one's report."""
        if not lessons:
            return Detector.load(self.given.base), {"learn s": 0}
        name, share = lessons[-1]
        path = self.folder / (f"{name}-{share}" + (f"-after-{cache.key(lessons)[:8]}" if lessons[1:] else ""))
        model = path.with_suffix(".safetensors")

        def teach():
            (before, spent), examples = self.taught(lessons[:-1]), self.examples(name, share)
            start = time.process_time()
            after = before.learn(examples, seed=self.seed, **self.options)
            seconds = spent["learn s"] + time.process_time() - start
            after.save(model)
            return {
                "learn s": seconds,
                "report F1": None if lessons[1:] else after.report.f1,
            }

        facts = kept(path.with_suffix(".json"), teach)
        return Detector.load(model), facts

    def measure(self, name, lessons, change=None):
        (detector, facts), images = self.taught(lessons), self.tested(name, self.given.split)
        if change:
            images, found = detect_changed(detector, images, change)
            return figures(images, found)
        found = detector.detect_dataset(images, threshold=0)
        return figures(images, found) | facts | {"detect s": seconds_to_detect(detector, images)}

    def on_voc(self, lessons, apart=False):
        models = [self.taught([one])[0] for one in lessons] if apart else [self.taught(lessons)[0]]
        detector, images = reduce(Detector.merge, models), self.tested("voc", "val")
        found = list(detector.detect_dataset(images, threshold=0))
        if not lessons:
            return figures(images, found)
        foreign = [one for name, _ in lessons if name in FOREIGN_TO_VOC for one in self.train(name).classes]
        false = Counter(name for each in found for name in each[each.scores >= THRESHOLD].only(foreign).names)
        counts = {
            "false boxes": false.total(),
            "per image": false.total() / len(images),
            "false": dict(false),
        }
        return figures(images, found) | counts


def figures(images, found):
    result = evaluate(images, found, base=[], novel=images.classes)
    scores = result.overall
    return {
        "AP50": scores.ap50,
        "COCO AP": scores.ap,
        "F1": scores.f1,
        "best F1": scores.best_f1,
        "at": scores.best.threshold,
        "precision": scores.at_threshold.precision,
        "recall": scores.at_threshold.recall,
        "by class": {name: {"AP50": one.ap50, "F1": one.f1} for name, one in result.by_class.items()},
    }


def seconds_to_detect(detector, images):
    detector.detect(images[0].source)  # loads the networks
    timed, start = images[-TIMED:], time.process_time()
    for image in timed:
        detector.detect(image.source)
    return (time.process_time() - start) / len(timed)


def halved(dataset, draw):
    """A random half of each class's boxes. An image that loses all of its own stays, and looks empty."""
    boxes = [(name, n, m) for n, image in enumerate(dataset) for m, name in enumerate(image.names)]
    random.Random(draw).shuffle(boxes)
    stay = {box[1:] for box in sorted(boxes, key=lambda box: box[0])[::2]}
    images = (
        image.select([(n, m) in stay for m in range(len(image.names))]) for n, image in enumerate(dataset)
    )
    return Dataset(images)


def turned(picture, xyxy, turns):
    """Anticlockwise, by quarters."""
    for _ in range(turns):
        x0, y0, x1, y1 = xyxy.T
        xyxy = np.stack([y0, picture.width - x1, y1, picture.width - x0], 1)
        picture = picture.rotate(90, expand=True)
    return picture, xyxy


def shrunk(picture, xyxy):
    return picture.reduce(2), xyxy / 2


def distant(picture, xyxy):
    """Half as large on a grey ground of the old size, which a detector can't scale up again."""
    return picture.reduce(2).transform(
        picture.size, Image.Transform.AFFINE, (1, 0, 0, 0, 1, 0), fillcolor="grey"
    ), xyxy / 2


def detect_changed(detector, images, change):
    """The changed labels, and the detections in the changed pictures, of which one is held at a time."""
    labels, found = [], []
    for image in images:
        picture, xyxy = change(load_image(image.source), image.xyxy)
        labels.append(replace(image, width=picture.width, height=picture.height, xyxy=xyxy))
        found.append(detector.detect(picture, threshold=0))
    return Dataset(labels), found


def mean(rows):
    return {
        key: fmean(row[key] for row in rows)
        for key in COLUMNS
        if all(row.get(key) is not None for row in rows)
    }


def summary(rows):
    """Each set's mean over seeds, and each group's over sets."""
    used = [key for key in COLUMNS if any(row.get(key) is not None for row in rows)]
    lines = [["", "set", *used]]
    for group in dict.fromkeys(row["group"] for row in rows):
        own = [row for row in rows if row["group"] == group]
        names = dict.fromkeys(row["set"] for row in own)
        means = {name: mean([row for row in own if row["set"] == name]) for name in names}
        means |= {"mean": mean(means.values())} if len(names) > 1 else {}
        for name, row in means.items():
            lines.append(
                [group, name, *(format(row[key], COLUMNS[key]) if key in row else "-" for key in used)]
            )
        lines.append([])
    return table(lines[:-1], "<<" + ">" * len(used))


def main():
    parts = ("alone", "half", "in-a-row", "merged", "one-at-a-time", "turned", "half-size", "suggested")
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("data", type=Path)
    parser.add_argument("parts", nargs="*", help=f"any of {', '.join(parts)}; the default is alone")
    parser.add_argument("--sets", nargs="+", default=SETS, metavar="SET")
    parser.add_argument("--seeds", nargs="+", type=int, default=[0], metavar="SEED")
    parser.add_argument("--split", default="test", help="tune on val, and report test")
    parser.add_argument("--images", type=int, help="score only so many images of each set")
    parser.add_argument("--set", nargs="+", action="extend", default=[], metavar="NAME=VALUE")
    parser.add_argument("--effort")
    parser.add_argument("--base", default="starter")
    parser.add_argument("--tag", default="default", help="names the folder of models and rows")
    parser.add_argument("--json", type=Path, help="also write every row, with its figures by class")
    given, rows = parser.parse_args(), []
    if unknown := set(given.parts) - set(parts):
        parser.error(f"there is no part {min(unknown)!r}; the choice is: {', '.join(parts)}")
    for part, seed in product(given.parts or parts[:1], given.seeds):
        bench = Bench(given, seed)
        for group, name, measure in getattr(bench, part.replace("-", "_"))():
            rows.append(row := {"group": group, "set": name, "seed": seed} | bench.row(group, name, measure))
            cells = ", ".join(f"{key} {value:{COLUMNS[key]}}" for key, value in mean([row]).items())
            print(f"{group}, {name}, seed {seed}: {cells}", row.get("false") or "", flush=True)
    print(f"\n{summary(rows)}")
    if given.json:
        given.json.write_text(json.dumps(rows, indent=1))


if __name__ == "__main__":
    try:
        main()
    except BoxgraftError as error:
        raise SystemExit(str(error)) from None
