"""Reading labels and detecting, at the usual size and at ten times it.

python benchmarks/scale.py [MODEL]
"""

import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from PIL import Image

from boxgraft import load_dataset


def photos(folder, count):
    folder.mkdir()
    Image.radial_gradient("L").resize((640, 480)).save(folder / "0.jpg")
    for number in range(1, count):
        (folder / f"{number}.jpg").hardlink_to(folder / "0.jpg")
    return folder


def write_coco(folder, count):
    boxes = [[50 * n, 10, 40, 40] for n in range(10)]
    labels = {
        "images": [{"id": n, "file_name": f"{n}.jpg", "width": 640, "height": 480} for n in range(count)],
        "categories": [{"id": 1, "name": "thing"}],
        "annotations": [
            {"image_id": n, "category_id": 1, "bbox": box} for n in range(count) for box in boxes
        ],
    }
    (folder / "labels.json").write_text(json.dumps(labels))


def write_voc(folder, count):
    box = "<bndbox><xmin>{}</xmin><ymin>11</ymin><xmax>{}</xmax><ymax>50</ymax></bndbox>"
    objects = "".join(
        f"<object><name>thing</name>{box.format(50 * n + 1, 50 * n + 40)}</object>" for n in range(10)
    )
    for n in range(count):
        (folder / f"{n}.xml").write_text(f"<annotation><filename>{n}.jpg</filename>{objects}</annotation>")


def seconds_to_read(root, write, count):
    """A set with ten boxes in each image."""
    folder = photos(root / f"{write.__name__}{count}", count)
    write(folder, count)
    start = time.perf_counter()
    assert load_dataset(folder).summary.boxes == 10 * count
    return time.perf_counter() - start


def megabytes_to_detect(model, *arguments):
    """The peak memory of the whole command, as Linux counts it."""
    command = [sys.executable, "-m", "boxgraft", "detect", model, *arguments]
    _, status, usage = os.wait4(subprocess.Popen(command, stdout=subprocess.DEVNULL).pid, 0)
    assert status == 0
    return usage.ru_maxrss / 1000


def main(root, model="starter"):
    for name, write in {"COCO": write_coco, "VOC": write_voc}.items():
        few, many = (seconds_to_read(root, write, count) for count in (1000, 10_000))
        print(f"reading 100,000 boxes as {name}: {many:.1f} s, {many / few:.1f} times 10,000", flush=True)
    megabytes_to_detect(model, photos(root / "first", 1))  # a first run also exports the backbone
    few, many = (
        megabytes_to_detect(model, photos(root / str(count), count), "--coco", root / f"{count}.json")
        for count in (500, 5000)
    )
    print(f"detecting in 5,000 images: {many:.0f} MB, {many / few:.2f} times as much as in 500", flush=True)
    Image.radial_gradient("L").convert("RGB").resize((12_000, 8400)).save(root / "huge.jpg")
    huge = megabytes_to_detect(model, root / "huge.jpg", "--draw", root / "drawn")
    print(f"detecting and drawing in 100 megapixels: {huge:.0f} MB, {huge / few:.2f} times as much")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        main(Path(folder), *sys.argv[1:])
