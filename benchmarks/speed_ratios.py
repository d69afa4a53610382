"""Seconds from file to boxes, beside an older release and YOLOE-11s. Run it on a quiet machine.

    python benchmarks/speed_ratios.py PHOTOS --release OLD/src --yoloe --taught NAME OLD NEW IMAGES

Each contestant has a process of its own, and they take turns, so a slow spell hits all alike. `--taught`
may be repeated: it names a model that the release taught, one that this version taught, and their images.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack
from pathlib import Path
from statistics import median

STARTERS = ("starter", "starter-fast")
IMPORT = "import torch, torchvision"
PAUSE = 0.03
"""Seconds for the last contestant's idle threads to stop spinning."""


def serve():
    """A contestant's process. A line names a model and a file, and is answered with the seconds."""
    answers, sys.stdout, runs = sys.stdout, sys.stderr, {}
    for line in sys.stdin:
        model, file = line.rstrip("\n").split("\t")
        if model not in runs:
            runs |= load(model, file)
        start = time.perf_counter()
        runs[model](file)
        print(time.perf_counter() - start, file=answers, flush=True)


def load(model, sample):
    if not model.startswith("YOLOE"):
        from boxgraft import Detector

        return {model: Detector.load(model).detect}
    import speed_peers

    with tempfile.TemporaryDirectory() as folder:
        return {f"YOLOE-11s, {way}": run for way, run in speed_peers.yoloe(sample, Path(folder)).items()}


class Contestant:
    def __init__(self, stack, source=None):
        self.environment = os.environ | {"ORT_DISABLE_TELEMETRY": "1"}
        if source:
            self.environment["PYTHONPATH"] = str(source)
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
        command = [sys.executable, __file__, "--serve"]
        self.process = stack.enter_context(subprocess.Popen(command, env=self.environment, **pipes))

    def detect(self, model):
        def run(file):
            print(model, file, sep="\t", file=self.process.stdin, flush=True)
            return float(self.process.stdout.readline())

        return run

    def start(self, *arguments):
        def run(file):
            start = time.perf_counter()
            subprocess.run(
                [sys.executable, *arguments, file], env=self.environment, check=True, capture_output=True
            )
            return time.perf_counter() - start

        return run


def race(title, runs, files, *against, warming=1):
    """Print each one's median, and how many times as fast it is as each of `against`."""
    times = {name: [] for name in runs}
    for file in [*files[:warming], *files]:
        for name, run in runs.items():
            time.sleep(PAUSE)
            times[name].append(run(file))
    medians = {name: median(each[warming:]) for name, each in times.items()}
    against = [name for name in against if name in runs]
    print(f"\n{title}, {len(files)} files | seconds", *(f"times {name}" for name in against), sep=" | ")
    for name, spent in medians.items():
        print(
            name, f"{spent:.3g}", *(f"{medians[one] / spent:.2f}" for one in against), sep=" | ", flush=True
        )


def pictures(path, count):
    files = sorted(str(one) for one in Path(path).rglob("*") if one.suffix in (".jpg", ".png"))
    return files[:: max(len(files) // count, 1)][:count] or [path] * 2


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("photos")
    parser.add_argument("--release", type=Path, required=True, help="the src folder of an older version")
    parser.add_argument("--yoloe", action="store_true", help="this needs Ultralytics")
    parser.add_argument(
        "--taught", nargs=4, action="append", default=[], metavar=("NAME", "OLD", "NEW", "IMAGES")
    )
    given = parser.parse_args()
    photos = pictures(given.photos, 20)
    with ExitStack() as stack:
        ours, old = Contestant(stack), Contestant(stack, given.release)
        runs = {name: ours.detect(name) for name in STARTERS}
        runs |= {f"old {name}": old.detect(name) for name in STARTERS}
        if given.yoloe:
            peer = Contestant(stack)
            ways = ("PyTorch", "ONNX Runtime", "OpenVINO")
            runs |= {name: peer.detect(name) for name in (f"YOLOE-11s, {way}" for way in ways)}
        against = (*(f"old {name}" for name in STARTERS), "YOLOE-11s, ONNX Runtime", "YOLOE-11s, OpenVINO")
        race("photos", runs, photos, *against, warming=len(photos) // 2)
        for name, before, after, images in given.taught:
            race(name, {"now": ours.detect(after), "old": old.detect(before)}, pictures(images, 5), "old")
        command = ("-m", "boxgraft", "detect", "starter")
        starts = {IMPORT: ours.start("-c", IMPORT), "now": ours.start(*command), "old": old.start(*command)}
        race("whole processes", starts, photos[:3], IMPORT)


if __name__ == "__main__":
    serve() if sys.argv[1:] == ["--serve"] else main()
