"""`train`: a base detector from a labelled set."""

import torch

from boxgraft.data import DataSource
from boxgraft.defaults import BACKBONE
from boxgraft.detector import arguments
from boxgraft.detector.detector import Detector
from boxgraft.errors import BoxgraftError
from boxgraft.methods.base import train_base
from boxgraft.methods.syllabus import check_class_count, count_examples
from boxgraft.runtime.extractor import Extractor
from boxgraft.runtime.weights import identify


@torch.inference_mode(False)
@torch.no_grad()
def train(
    data: DataSource,
    classes: arguments.Names | None = None,
    arch: str = "dinov2",
    *,
    split: str | None = None,
    backbone: str | None = None,
    steps: int | None = None,
    seed: int = 0,
) -> Detector:
    """Train a base on `classes`, by default all in `data`. Afterwards nothing needs these images.

    `backbone` is a timm vision transformer: its name on the Hugging Face hub, or a folder that holds it.
    If the run is interrupted, the same call resumes it.
    """
    if arch != "dinov2":
        raise BoxgraftError(f"there is no architecture {arch!r}; the choice is: dinov2")
    steps = None if steps is None else arguments.whole("steps", steps, 1)
    seed = arguments.whole("seed", seed, 0)
    dataset = arguments.read(data, split)
    names = list(count_examples(dataset))
    if not names:
        raise BoxgraftError("nothing to train on: the data has no boxes")
    if classes is not None:
        names = arguments.among(classes, names, "the data")
    check_class_count(len(names))
    # An image that held only other classes is left out: as an empty one it would teach them as background.
    pairs = zip(dataset, dataset.only(names), strict=True)
    images = [kept for whole, kept in pairs if not whole.names or not kept.ignored.all()]
    return Detector(train_base(images, names, Extractor(identify(str(backbone or BACKBONE))), steps, seed))
