"""Detection over many images."""

from collections.abc import Callable, Iterable, Iterator

from boxgraft.boxes import Detections
from boxgraft.data import Dataset, ImageSource, load_image
from boxgraft.progress import track
from boxgraft.runtime.views import Picture

Detect = Callable[[Picture], Detections]


def over_images(detect: Detect, images: Iterable[ImageSource]) -> Iterator[Detections]:
    return (detect(image) for image in map(load_image, images))


def over_dataset(detect: Detect, dataset: Dataset) -> Iterator[Detections]:
    return (detect(image) for image in track(dataset, "Detecting"))
