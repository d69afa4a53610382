"""Teach a host the aquarium set, and print the figures of docs/hosts.md.

    python benchmarks/hosts.py DATA accuracy speed

DATA holds the folders aquarium and voc.
"""

import argparse
import tempfile
import time
from collections import Counter
from pathlib import Path

import torch

from boxgraft import Detector, load_dataset
from boxgraft.data import load_image
from boxgraft.structures import ops


def detectors(data, host):
    """Grafts don't depend on the host, so one lesson serves both."""
    starter = Detector.load().learn(data / "aquarium", effort="quick")
    with tempfile.TemporaryDirectory() as folder:
        starter.save(path := Path(folder) / "taught.safetensors")
        hosted = Detector.load(path, host=host)
    return hosted.forget(*hosted.taught_classes), starter, hosted


def misnamed(detector, dataset):
    """The host's boxes that are shown on a labelled object, none of which is of its classes."""
    names = Counter()
    for image, found in zip(
        dataset, detector.detect_dataset(dataset, classes=detector.base_classes), strict=True
    ):
        overlaps, _ = ops.best(ops.iou(torch.tensor(found.xyxy)[:, None], torch.tensor(image.xyxy)))
        names.update(found[(overlaps > 0.5).numpy()].names)
    return f"{names.total()} {dict(names.most_common(4))}"


def accuracy(data, photos, alone, starter, hosted):
    test, voc = load_dataset(data / "aquarium", "test"), load_dataset(data / "voc", "val")[:photos]
    for title, detector in [("the starter", starter), ("the host", hosted)]:
        print(f"aquarium AP50, {title} taught: {detector.evaluate(test).novel.ap50:.1f}", flush=True)
    for title, detector in [("before", alone), ("after", hosted)]:
        print(f"{title}: the host's names on aquarium's animals: {misnamed(detector, test)}", flush=True)
        own = detector.evaluate(voc, names="coco-voc").base.ap50
        print(f"{title}: the host's AP50 on {len(voc)} VOC images: {own:.2f}", flush=True)


def speed(data, _, alone, starter, hosted):
    seconds = Counter()
    for number, image in enumerate(load_dataset(data / "aquarium", "test")[:6]):
        picture = load_image(image.source)
        for detector in (alone, starter, hosted):
            start = time.process_time()
            detector.detect(picture)
            seconds[detector] += (time.process_time() - start) * (number > 0)  # the first image warms up
    ratio = seconds[hosted] / (seconds[alone] + seconds[starter])
    print(f"CPU time of the taught host, against the host alone plus the taught starter: {ratio:.2f}")


if __name__ == "__main__":
    parts = {part.__name__: part for part in (accuracy, speed)}
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", type=Path)
    parser.add_argument("parts", nargs="+", choices=parts)
    parser.add_argument("--host", default="hf:facebook/detr-resnet-50")
    parser.add_argument("--photos", type=int, help="use only so many of VOC's val images")
    arguments = parser.parse_args()
    three = detectors(arguments.data, arguments.host)
    for part in arguments.parts:
        parts[part](arguments.data, arguments.photos, *three)
