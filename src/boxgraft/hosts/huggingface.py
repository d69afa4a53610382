"""An object-detection model of Transformers, from the Hugging Face hub or a folder."""

import re
from pathlib import Path

import torch
from PIL import Image

from boxgraft.devices import device
from boxgraft.errors import BoxgraftError
from boxgraft.hosts.identity import HUGGING_FACE, Stored, fingerprint
from boxgraft.hosts.labels import Labels
from boxgraft.hosts.protocol import Found
from boxgraft.runtime.pretrained import download, loaded, quietly

SETTINGS = ["config.json", "preprocessor_config.json", "processor_config.json"]
WEIGHTS = [
    ["model.safetensors", "model.safetensors.index.json", "model-*-of-*.safetensors"],
    ["pytorch_model.bin", "pytorch_model.bin.index.json", "pytorch_model-*-of-*.bin"],
]
"""In the order that Transformers prefers. It reads the second kind with `weights_only`."""


def locate(place: str, revision: str | None) -> Stored:
    local = Path(place).expanduser()
    on_hub = revision is not None or not (place and local.is_dir())
    if on_hub and not re.fullmatch(r"\w[\w.-]*(/[\w.-]+)?", place):
        raise BoxgraftError(f"{place!r} is neither a folder nor a model's name on the Hugging Face hub")
    for patterns in WEIGHTS:
        folder = download(place, revision, [*SETTINGS, *patterns]) if on_hub else local.resolve()
        if weights := _files(folder, patterns):
            break
    else:
        raise BoxgraftError(f"{place} has no model.safetensors, and no pytorch_model.bin")
    name, revision = (place, folder.name) if on_hub else (folder, None)
    files = [*_files(folder, SETTINGS), *weights]
    return Stored(f"{HUGGING_FACE}{name}", fingerprint(files), revision, lambda: TransformersHost(folder))


def holds(place: str, path: Path) -> bool:
    """Whether a file at `path` is, or would be taken for, a part of this host."""
    return path.parent == Path(place) and any(map(path.match, sum(WEIGHTS, SETTINGS)))


class TransformersHost:
    def __init__(self, folder: Path) -> None:
        try:
            from transformers import AutoConfig, AutoImageProcessor, AutoModelForObjectDetection
        except ImportError:
            raise BoxgraftError(
                "an `hf:` host needs Transformers: pip install '.[hosts]' in boxgraft's folder"
            ) from None

        with quietly():
            config = AutoConfig.from_pretrained(folder, trust_remote_code=False)
            self._model = loaded(AutoModelForObjectDetection, folder, config)
            self._processor = AutoImageProcessor.from_pretrained(folder, trust_remote_code=False)
        self._labels = Labels(config.id2label)
        self.classes = self._labels.classes

    def detect(self, image: Image.Image) -> Found:
        outputs = self._model(**self._processor(images=[image], return_tensors="pt").to(device()))
        size = torch.tensor([[image.height, image.width]])
        found = self._processor.post_process_object_detection(outputs, threshold=0, target_sizes=size)
        return self._labels.found(found[0])


def _files(folder: Path, patterns: list[str]) -> list[Path]:
    return sorted(path for pattern in patterns for path in folder.glob(pattern) if path.is_file())
