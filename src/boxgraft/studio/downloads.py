"""The files that a user takes away. Each is written into a scratch folder, and its path is returned."""

import multiprocessing
import re
import zipfile
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path, PurePath

import numpy as np
from PIL import Image

from boxgraft import Detector
from boxgraft.data import Frame, Inputs
from boxgraft.data.images import SUFFIXES
from boxgraft.data.paths import fold
from boxgraft.errors import BoxgraftError
from boxgraft.output import label_writer
from boxgraft.structures import Detections
from boxgraft.studio.folder import Folder
from boxgraft.studio.lessons import labelled
from boxgraft.studio.work import Photo, Work


def model(detector: Detector, scratch: Path) -> Path:
    detector.save(path := scratch / "model.safetensors")
    return path


def onnx(detector: Detector, scratch: Path) -> Path:
    """Tracing patches PyTorch for every thread, so it gets a process of its own, and detection goes on."""
    path = scratch / "model.onnx"
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        pool.submit(_export, model(detector, scratch), path).result()
    return path


def _export(source: Path, path: Path) -> None:
    Detector.load(source).export(path)


def labels(work: Work, folder: Folder, scratch: Path) -> Path:
    """The examples as COCO, zipped with their photos. A photo with none is unlabelled, so it is left out."""
    examples = {
        photo: boxes
        for photo in work.photos
        if (boxes := [box for box in photo.boxes if not (box.wrong or box.name in work.forgotten)])
    }
    if not examples:
        raise BoxgraftError("there are no labels yet: draw a box, or accept a detection")
    names = _file_names(list(examples))
    classes = sorted({box.name for boxes in examples.values() for box in boxes})
    coco, path = scratch / "annotations.json", scratch / "labels.zip"
    inputs = Inputs(scratch / name for name in names)
    with label_writer("coco", coco, inputs, classes) as writer:
        for (photo, boxes), file in zip(examples.items(), inputs.files, strict=True):
            image = labelled(file, photo.width, photo.height, boxes)
            sure = Detections(image.xyxy, np.ones(len(boxes), np.float32), image.names)
            writer.add(Frame(Image.new("1", (photo.width, photo.height)), file), sure)
    with zipfile.ZipFile(path, "w") as archive:
        archive.write(coco, coco.name, zipfile.ZIP_DEFLATED)
        for photo, name in zip(examples, names, strict=True):
            archive.write(folder.photo(photo.id), name)
    return path


def _file_names(photos: list[Photo]) -> list[str]:
    """Each photo's own name, as far as every system can hold it and tell it from the others."""
    names: dict[str, str] = {}
    for photo in photos:
        own = PurePath(re.sub(r'[<>:"/\\|?*]', "_", photo.name).lstrip(".~ ") or "photo")
        stem = own.stem.encode()[:180].decode(errors="ignore")
        suffix = own.suffix if own.suffix.lower() in SUFFIXES else PurePath(photo.id).suffix
        name = stem + suffix if fold(stem + suffix) not in names else f"{stem}-{photo.id[:32]}{suffix}"
        names[fold(name)] = f"images/{name}"
    return list(names.values())
