"""`boxgraft serve`: rounds of teaching on ten photos, and eight clients with a lesson in the middle.

python benchmarks/server.py DATA CLASS [--model MODEL] [--seconds 120]

DATA is a labelled set. The first ten images of its `val` split that hold CLASS are taught under a new name.
A server's CPU time and memory are read from /proc, so this runs on Linux.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from itertools import cycle
from pathlib import Path

import httpx
import numpy as np

from boxgraft import Detector, load_dataset

CLIENTS, PHOTOS, NAME = 8, 10, "taught here"


class Server(httpx.Client):
    def __init__(self, process):
        super().__init__(base_url=process.stdout.readline().strip(), timeout=None, trust_env=False)
        self.proc = Path(f"/proc/{process.pid}")

    def ask(self, path, **request):
        return self.post(path, **request).raise_for_status().json()

    def detect(self, image):
        return self.ask("/detect", files={"image": image.source.read_bytes()})["model_version"]

    def settle(self):
        while (news := self.get("/work").json())["progress"]:
            time.sleep(0.05)
        return news

    def cpu_seconds(self):
        user, system = (self.proc / "stat").read_text().rpartition(")")[2].split()[11:13]
        return (int(user) + int(system)) / os.sysconf("SC_CLK_TCK")

    def megabytes(self):
        return int((self.proc / "statm").read_text().split()[1]) * os.sysconf("SC_PAGE_SIZE") / 1e6


@contextmanager
def serving(model):
    with tempfile.TemporaryDirectory() as work:
        command = [
            sys.executable,
            "-m",
            "boxgraft",
            "serve",
            model,
            "--work",
            work,
            "--port",
            "0",
            "--no-browser",
            "--effort",
            "quick",
        ]
        with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
            try:
                yield Server(process)
            finally:
                process.terminate()


def rounds(server, images):
    """From Teach to new detections on every photo, after three photos are boxed, then nine, then all."""
    ids = [server.ask("/photos", files={"image": image.source.read_bytes()})["id"] for image in images]
    server.settle()
    for chosen in (range(3), range(3, 9), range(9, 10)):
        for place in chosen:
            boxes = [{"name": NAME, "xyxy": xyxy} for xyxy in images[place].xyxy.tolist()]
            server.ask(f"/photos/{ids[place]}/boxes", json={"add": boxes})
        wall, cpu = time.perf_counter(), server.cpu_seconds()
        server.ask("/learn")
        server.settle()
        wall, cpu = time.perf_counter() - wall, server.cpu_seconds() - cpu
        with tempfile.NamedTemporaryFile() as file:
            Path(file.name).write_bytes(server.get("/download/model.safetensors").content)
            lesson = Detector.load(file.name).describe()["lessons"][-1]
        print(
            f"round with {chosen.stop} photos boxed: {wall:.2f} s, {cpu:.2f} s of CPU;"
            f" {lesson['boxes'][NAME]} boxes learned, {lesson['steps']} steps of tuning"
        )


def timed(call, *arguments):
    start = time.perf_counter()
    result = call(*arguments)
    return time.perf_counter() - start, result


def percentiles(seconds):
    median, tail = np.percentile(seconds, [50, 99])
    return f"median {median:.3f} s, 99th percentile {tail:.3f} s, of {len(seconds)}"


def alone(server, images, model):
    """The Python API and one client take turns, so that both meet the same machine."""
    detector = Detector.load(model)
    detector.detect(images[0].source)
    pairs = [
        (timed(detector.detect, image.source)[0], timed(server.detect, image)[0]) for image in images * 3
    ]
    bare, served = zip(*pairs, strict=True)
    print(f"Python, one call at a time: {percentiles(bare)}")
    print(f"one client: {percentiles(served)}; {np.median(served) / np.median(bare):.2f} times Python's")
    return np.median(bare)


def crowd(server, images, seconds, bare):
    end, answers, errors, memory = time.perf_counter() + seconds, [], [], []

    def client():
        for image in cycle(images):
            if time.perf_counter() > end:
                return
            try:
                answers.append(timed(server.detect, image))
            except httpx.HTTPError as error:
                errors.append(error)

    with ThreadPoolExecutor(CLIENTS + 1) as pool:
        clients = [pool.submit(client) for _ in range(CLIENTS)]
        for tenth in range(1, 11):
            time.sleep(seconds / 10)
            memory.append(round(server.megabytes()))
            if tenth == 5:
                lesson = pool.submit(timed, server.ask, "/learn?afresh=true")
        for each in clients:
            each.result()
    latencies, versions = zip(*answers, strict=True)
    print(f"{CLIENTS} clients: {percentiles(latencies)}; {np.median(latencies) / bare:.1f} times Python's")
    print(f"  errors: {len(errors)}", *map(repr, errors[:3]))
    print(
        f"  the lesson took {lesson.result()[0]:.1f} s; answers by model: {list(Counter(versions).values())}"
    )
    print(f"  MB after each tenth of the time: {memory}")


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data")
    parser.add_argument("name", metavar="class")
    parser.add_argument("--model", default="starter")
    parser.add_argument("--seconds", type=float, default=120, help="of load; with 0, only the rounds are run")
    arguments = parser.parse_args()
    boxed = (image.without_ignored() for image in load_dataset(arguments.data, "val").only(arguments.name))
    images = [image for image in boxed if image.names][:PHOTOS]
    with serving(arguments.model) as server:
        bare = arguments.seconds and alone(server, images, arguments.model)
        rounds(server, images)
        if arguments.seconds:
            crowd(server, images, arguments.seconds, bare)


if __name__ == "__main__":
    main()
