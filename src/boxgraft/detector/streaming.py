"""Detection over many images.

With `threaded`, `detect` is called from several threads. That is for pipelines that are known to bear it,
which a host of the caller's own making is not.
"""

import threading
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import nullcontext
from dataclasses import replace
from os import PathLike
from pathlib import Path

from PIL import Image

from boxgraft.data import Dataset, Frame, ImageSource, Inputs
from boxgraft.data.photos import skim
from boxgraft.data.video import is_video
from boxgraft.errors import BoxgraftError
from boxgraft.progress import track
from boxgraft.runtime import cache, launch
from boxgraft.runtime.threads import overlapped
from boxgraft.runtime.views import Picture
from boxgraft.structures import Detections

Detect = Callable[[Picture], Detections]


def over_images(
    detect: Detect, images: Iterable[ImageSource], *, threaded: bool = False
) -> Iterator[Detections]:
    """Only a collection is read ahead. A generator may be a live camera, or keep refilling one buffer."""
    turn = threading.Lock()

    def read_and_detect(source: ImageSource) -> Detections:
        with turn if isinstance(source, Image.Image) else nullcontext():  # one open file may be listed twice
            image = skim(source)
        return replace(detect(image), path=Path(source) if isinstance(source, str | PathLike) else None)

    return (overlapped if threaded and isinstance(images, Collection) else map)(read_and_detect, images)


def images_in(folder: str | PathLike[str]) -> list[Path]:
    if not (folder := Path(folder).expanduser()).is_dir():
        raise BoxgraftError(f"detect_all takes several images or a folder, and {folder} is no folder")
    if images := [file for file in Inputs(folder).files if not is_video(file)]:
        return images
    raise BoxgraftError(f"{folder} holds only videos, which `track` reads")


def over_frames(detect: Detect, inputs: Inputs) -> Iterator[tuple[Frame, Detections]]:
    return ((frame, detect(frame.image)) for frame in inputs)


def over_dataset(detect: Detect, dataset: Dataset, *, threaded: bool = False) -> Iterator[Detections]:
    """Under torchrun each worker detects in its share, and all get every result."""
    allowance = cache.Allowance(cache.limit() // (2 * launch.workers()))

    def within_allowance(image: Picture) -> Detections:
        with allowance.charged():
            return detect(image)

    results = launch.sharded(within_allowance, dataset, overlapped if threaded else map)
    return (found for _, found in track(results, "Detecting", len(dataset)))
