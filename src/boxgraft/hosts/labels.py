"""A network's outputs by name, without those that stand for no class."""

import re
from collections.abc import Mapping

from torch import Tensor
from torchvision.models.detection import FasterRCNN_ResNet50_FPN_Weights

from boxgraft.data import name_key
from boxgraft.hosts.protocol import Found

COCO: list[str] = FasterRCNN_ResNet50_FPN_Weights.COCO_V1.meta["categories"]
"""By COCO's ids, which have gaps."""
NO_CLASS = {"", "n/a", "__background__"}
NEVER_LABELLED = {
    *("street sign", "hat", "shoe", "eye glasses", "plate", "mirror"),
    *("window", "desk", "door", "blender", "hair brush"),
}
"""COCO gave these an id and no boxes. Some models name the gaps after them."""


class Labels:
    def __init__(self, names: Mapping[int, str]) -> None:
        keys = {number: name_key(name) for number, name in names.items()}
        is_coco = all(keys.get(n) == name for n, name in enumerate(COCO) if name_key(name) not in NO_CLASS)
        empty = NO_CLASS | NEVER_LABELLED if is_coco else NO_CLASS
        real = {number: names[number] for number in sorted(names) if keys[number] not in empty}
        # Transformers numbers the outputs that nobody named. If it did so for all, they are the classes.
        named = {number: name for number, name in real.items() if not re.fullmatch(r"LABEL_\d+", name)}
        self._names = named or real
        self.classes = list(self._names.values())

    def found(self, result: Mapping[str, Tensor]) -> Found:
        """From the `boxes`, `scores` and `labels` that both Transformers and torchvision give."""
        labels = result["labels"].tolist()
        keep = [index for index, label in enumerate(labels) if label in self._names]
        return result["boxes"][keep], result["scores"][keep], [self._names[labels[index]] for index in keep]
