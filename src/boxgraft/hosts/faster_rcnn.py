"""One of torchvision's Faster R-CNN models, with its published weights or a checkpoint."""

import pickle
from argparse import Namespace
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import torch
from PIL import Image
from torch import Tensor, nn
from torchvision.models import get_model, get_model_weights, list_models
from torchvision.transforms.functional import to_tensor

from boxgraft.devices import device
from boxgraft.errors import BoxgraftError
from boxgraft.hosts.identity import TORCHVISION, Stored, fingerprint
from boxgraft.hosts.labels import COCO, Labels
from boxgraft.hosts.protocol import Found
from boxgraft.text import some

SCORES = "roi_heads.box_predictor.cls_score.weight"
WRAPPERS = ("model", "state_dict", "model_state_dict")
"""The keys under which training scripts keep the weights."""


def locate(place: str, _: str | None) -> Stored:
    """`place` is an architecture, and after a colon perhaps a checkpoint."""
    architecture, colon, file = place.partition(":")
    if architecture not in (choice := list_models(include="fasterrcnn_*")):
        raise BoxgraftError(
            f"torchvision has no Faster R-CNN {architecture!r}; the choice is: {', '.join(choice)}, "
            "and a checkpoint follows after a colon"
        )
    if not colon:
        weights = get_model_weights(architecture)["COCO_V1"]
        # The file's name holds its hash, which the download checks.
        return Stored(
            TORCHVISION + place, weights.url.split("/")[-1], None, lambda: _published(place, weights)
        )
    path = Path(file).expanduser().absolute()
    if not path.is_file():
        raise BoxgraftError(f"there is no checkpoint at {path}")
    files = [each for each in (path, _names_file(path)) if each.is_file()]
    name = f"{TORCHVISION}{architecture}:{path}"
    return Stored(name, fingerprint(files), None, lambda: _fine_tuned(architecture, path))


def holds(place: str, path: Path) -> bool:
    """Whether `path` is a file of this host."""
    checkpoint = Path(place.partition(":")[2])
    return checkpoint.is_file() and path in (checkpoint.resolve(), _names_file(checkpoint).resolve())


class FasterRcnnHost:
    def __init__(self, architecture: str, weights: Mapping[str, Tensor], names: Sequence[str]) -> None:
        """`names` has one for each output, the background first."""
        model = get_model(architecture, weights=None, weights_backbone=None, num_classes=len(names))
        missing, extra = model.load_state_dict(weights, strict=False)
        if odd := [*missing, *extra]:
            raise ValueError(f"its layers are not those of {architecture}: {some(sorted(odd), 2)}")
        # torchvision gives these published weights frozen norms with no epsilon, and fine-tuning keeps them.
        if (
            architecture == "fasterrcnn_resnet50_fpn"
            and "backbone.body.bn1.num_batches_tracked" not in weights
        ):
            for layer in model.modules():
                if isinstance(layer, nn.BatchNorm2d):
                    layer.eps = torch.finfo().tiny  # PyTorch 2.11 refuses zero
        self._model, self._labels = model.eval().to(device()), Labels(dict(enumerate(names)))
        self.classes = self._labels.classes

    def detect(self, image: Image.Image) -> Found:
        return self._labels.found(self._model([to_tensor(image).to(device())])[0])


def _published(architecture: str, weights: Any) -> FasterRcnnHost:
    try:
        state = weights.get_state_dict(check_hash=True, weights_only=True, map_location="cpu")
    except OSError as error:
        raise BoxgraftError(
            f"can't fetch the weights of {architecture} ({type(error).__name__}): download {weights.url}, "
            f"and name the host as {TORCHVISION}{architecture}:FILE"
        ) from error
    return FasterRcnnHost(architecture, state, COCO)


def _fine_tuned(architecture: str, path: Path) -> FasterRcnnHost:
    try:
        with torch.serialization.safe_globals([Namespace]):  # torchvision's own script saves its arguments
            saved = torch.load(path, "cpu", weights_only=True)
    except pickle.UnpicklingError:  # its message advises turning the protection off
        raise ValueError("it is not plain weights: save `model.state_dict()`, and not the model") from None
    saved = saved if isinstance(saved, Mapping) else {}
    state = next((saved[key] for key in WRAPPERS if key in saved), saved)
    # Parallel training and Lightning put the network under a prefix.
    prefix = next((key.removesuffix(SCORES) for key in state if key.endswith(SCORES)), None)
    if prefix is None:
        raise ValueError("it holds no Faster R-CNN")
    weights = {key.removeprefix(prefix): value for key, value in state.items() if key.startswith(prefix)}
    return FasterRcnnHost(architecture, weights, _names(path, saved.get("classes"), len(weights[SCORES])))


def _names(path: Path, saved: Sequence[str] | None, outputs: int) -> list[str]:
    if (file := _names_file(path)).is_file():
        saved = file.read_text("utf-8-sig").strip().splitlines()
    if saved is None and outputs == len(COCO):
        return COCO
    if saved is None or len(saved) not in (outputs - 1, outputs):
        raise ValueError(f"it needs the names of its {outputs - 1} classes, one to a line, in {file}")
    return [COCO[0], *saved[1 - outputs :]]


def _names_file(checkpoint: Path) -> Path:
    return checkpoint.with_suffix(".names")
