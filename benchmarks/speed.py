"""The timings of docs/speed.md. Run it on a quiet machine.

    python benchmarks/speed.py DATA peers detect jobs

DATA holds the folder voc. speed_ratios.py has the comparison with an older release and with YOLOE.
"""

import argparse
import csv
import os
import shutil
import subprocess
import sys
import tempfile
import time
import warnings
from dataclasses import replace
from functools import cache, partial
from itertools import count
from pathlib import Path
from statistics import median
from unittest import mock

import speed_peers
from PIL import Image

from boxgraft import Detector, load_dataset, train
from boxgraft.defaults import STARTERS


def seconds(function, *arguments, **options):
    start = time.perf_counter()
    function(*arguments, **options)
    return time.perf_counter() - start


def in_turns(contestants, inputs):
    """Each one's median, after a warm-up. They take turns, so a slow spell of the machine hits all alike."""
    times = [{name: seconds(run, one) for name, run in contestants.items()} for one in [inputs[0], *inputs]]
    return {name: median(each[name] for each in times[1:]) for name in contestants}


def python(*arguments):
    subprocess.run([sys.executable, *map(str, arguments)], check=True, capture_output=True)


command = partial(python, "-m", "boxgraft")


def say(*cells):
    print(" | ".join(f"{cell:.3g}" if isinstance(cell, float) else str(cell) for cell in cells), flush=True)


class Bench:
    def __init__(self, data, scratch):
        self.data, self.scratch, self.numbers = data, scratch, count()
        self.voc = load_dataset(data / "voc", "val")
        self.files = [image.source for image in self.voc]

    def new(self, suffix=""):
        return self.scratch / f"{next(self.numbers)}{suffix}"

    @cache  # noqa: B019
    def prepared(self):
        """A cache that holds the backbone's graph and nothing else."""
        with mock.patch.dict(os.environ, BOXGRAFT_CACHE=str(folder := self.new())):
            say(
                "first run, which prepares the backbone", seconds(command, "detect", "starter", self.files[0])
            )
        return folder

    def cold(self):
        return mock.patch.dict(os.environ, BOXGRAFT_CACHE=str(shutil.copytree(self.prepared(), self.new())))

    def folder_of(self, images):
        """A labelled set on disk."""
        (folder := self.new()).mkdir()
        with (folder / "labels.csv").open("w", newline="") as file:
            table = csv.writer(file)
            table.writerow(["filename", "class", "xmin", "ymin", "xmax", "ymax"])
            for image in images:
                shutil.copy(image.source, folder)
                boxes = zip(image.names, image.xyxy, strict=True)
                table.writerows([image.source.name, name, *box] for name, box in boxes)
        return folder


def peers(bench):
    """Seconds from file to boxes."""
    quick, slow = {}, {}
    for name in STARTERS:
        Detector.load(name).export(file := bench.new(".onnx"))
        quick |= {name: Detector.load(name).detect, f"{name}, exported": Detector.load(file).detect}
    for name, build in speed_peers.PEERS.items():
        with warnings.catch_warnings(action="ignore"):
            slow |= {f"{name}, {way}": run for way, run in build(bench.files[0], bench.scratch).items()}
    times = in_turns(quick, bench.files[:15]) | in_turns(slow, bench.files[:1] * 2)
    say("detector", "seconds", *(f"times {name}" for name in STARTERS))
    for name, spent in times.items():
        say(name, spent, *(spent / times[ours] for ours in STARTERS))


def detect(bench):
    """Seconds for each picture. The command's include its start."""
    import av

    Image.open(bench.files[0]).resize((4000, 3000), Image.Resampling.LANCZOS).save(large := bench.new(".jpg"))
    with av.open(video := bench.new(".mp4"), "w") as film:
        stream = film.add_stream("mpeg4", 25, width=1280, height=720)
        for file in bench.files[:40]:
            film.mux(stream.encode(av.VideoFrame.from_image(Image.open(file).resize((1280, 720)))))
        film.mux(stream.encode())
    folder = bench.folder_of(bench.voc[:40])
    for name in STARTERS:
        detector = Detector.load(name)
        say(name, "detect", in_turns({0: detector.detect}, bench.files[:10])[0])
        say(name, "detect, 12 megapixels", in_turns({0: detector.detect}, [large] * 3)[0])
        say(name, "detect_all, 40 photos", seconds(list, detector.detect_all(bench.files[:40])) / 40)
        say(name, "command, 40 photos", seconds(command, "detect", name, folder) / 40)
        with mock.patch.dict(os.environ, BOXGRAFT_CACHE=str(bench.new())):
            say(name, "suggest, 40 photos", seconds(detector.suggest, folder) / 40)
        say(name, "track, 40 frames of 720p", seconds(list, detector.track(video)) / 40)


def jobs(bench):
    """Seconds with no features cached, in Python and as a command."""

    def both(title, function, *arguments):
        with bench.cold():
            inside = seconds(function)
        with bench.cold():
            say(title, inside, seconds(command, *arguments))

    def out():
        return "--out", bench.new(".safetensors")

    (starter := Detector.load()).detect(bench.files[0])
    for size in (4, 40):
        data = bench.folder_of(bench.voc[:size])
        both(f"evaluate, {size} images", partial(starter.evaluate, data), "evaluate", "starter", data)
        new = bench.folder_of(replace(one, names=["thing"] * len(one.names)) for one in bench.voc[:size])
        both(
            f"learn, {size} images",
            partial(starter.learn, new, effort="quick"),
            "learn",
            new,
            "--effort=quick",
            *out(),
        )
        fast = partial(train, data, preset="fast", steps=size)
        both(f"train, {size} images and steps", fast, "train", data, "--preset=fast", "--steps", size, *out())
    (rcnn := train(bench.voc[:4], arch="defrcn", steps=1)).save(file := bench.new(".safetensors"))
    for steps in (2, 20):
        title = f"forge, {len(rcnn.classes)} classes, {steps} steps"
        both(title, partial(rcnn.forge, steps=steps), "forge", file, "--steps", steps, *out())
    both(
        "export",
        partial(starter.export, bench.new(".onnx")),
        "export",
        "starter",
        "--out",
        bench.new(".onnx"),
    )


if __name__ == "__main__":
    parts = {part.__name__: part for part in (peers, detect, jobs)}
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("data", type=Path)
    parser.add_argument("parts", nargs="+", choices=parts)
    given = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        bench = Bench(given.data, Path(scratch))
        for name in given.parts:
            say(f"\n{name}: {parts[name].__doc__}")
            parts[name](bench)
