"""What each way of saving time costs in AP50, on the same images.

    python benchmarks/speed_accuracy.py VOC MODEL int8 float32 exported 320 1536

The images are those of `train` that the benchmark can hold out of a base's training, or with `--val N`, the
first N of `val`. A number runs the model's heads, not retrained, at so many patches.
"""

import argparse
import tempfile
from dataclasses import replace
from pathlib import Path
from unittest import mock

from boxgraft import Dataset, Detector, load_dataset
from boxgraft.data import sample_shots
from boxgraft.evaluation import evaluate
from boxgraft.protocols.generalized import HELD_OUT
from boxgraft.runtime import engines


def detections(detector, images, way):
    if way == "exported":
        with tempfile.TemporaryDirectory() as folder:
            detector.export(file := Path(folder, "model.onnx"))
            return list(Detector.load(file).detect_dataset(images, 0))
    if way.isdigit():
        model = detector._model
        detector = Detector(replace(model, base=replace(model.base, patches=int(way))))
    with mock.patch.object(engines, "precision", lambda: "int8" if way.isdigit() else way):
        return list(detector.detect_dataset(images, 0))


def compare(detector, images, ways):
    for way in ways:
        found = detections(detector, images, way)
        scores = evaluate(images, found, base=detector.classes, novel=[]).overall
        print(f"{way}, {len(images)} images: AP50 {scores.ap50:.2f}, COCO AP {scores.ap:.2f}", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("data")
    parser.add_argument("model")
    parser.add_argument("ways", nargs="+")
    parser.add_argument("--val", type=int, metavar="N")
    given = parser.parse_args()
    base, training = Detector.load(given.model), load_dataset(given.data, "train")
    held = {image.source for image in sample_shots(training, base.classes, HELD_OUT, 0)}
    images = Dataset(image for image in training if image.source in held)
    compare(base, load_dataset(given.data, "val")[: given.val] if given.val else images, given.ways)
