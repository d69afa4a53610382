"""Small things that nobody labelled, from the masks of SAM 2. They are model-labelled, and have no class.

Shapes: a map of G by G cells over the whole image; N masks, each over one window of that map.
"""

from pathlib import Path
from typing import Any

import torch
from PIL import Image
from safetensors.torch import load, save
from torch import Tensor
from torch.nn import functional as F
from torchvision.ops import masks_to_boxes, nms
from torchvision.transforms.functional import normalize, to_tensor

from boxgraft.data import LabelledImage, load_image
from boxgraft.devices import device
from boxgraft.errors import BoxgraftError
from boxgraft.heads.proposer import patch_centres
from boxgraft.runtime import cache
from boxgraft.runtime.extractor import digest
from boxgraft.runtime.pretrained import download, loaded, quietly
from boxgraft.runtime.weights import FILES, REVISIONS
from boxgraft.structures import ops

RECIPE = 1
"""Raise it when the masks change, so that cached ones are rebuilt."""
GRID, CELL, FINE = 32, 16, 4
"""Cells a side, and the pixels and mask points to a cell. SAM 2 trained on 64 cells, at 4 times the cost."""
WINDOW = 12
"""Cells a side around a prompt. Decoding only these is eight times as quick, and sky or floor never fits."""
MEAN, STD = [0.485, 0.456, 0.406], [0.229, 0.224, 0.225]
PROMPTS, AT_ONCE = 160, 16
SURE = 0.5
"""The least product of a mask's expected IoU and its stability."""


class Segmenter:
    def __init__(self, name: str) -> None:
        """`name` is a SAM 2 model on the Hugging Face hub, or a folder that holds one."""
        try:
            from transformers import Sam2Config, Sam2Model
        except ImportError:
            raise BoxgraftError(
                "a segmenter needs Transformers: pip install '.[segmenter]' in boxgraft's folder"
            ) from None

        folder = Path(name).expanduser()
        if not folder.is_dir():
            folder = download(name, REVISIONS.get(name), list(FILES))
        try:
            with quietly():
                config: Any = Sam2Config.from_pretrained(folder)
            config.prompt_encoder_config.image_size = GRID * CELL
            config.vision_config.backbone_feature_sizes = [[GRID * finer] * 2 for finer in (4, 2, 1)]
            self._model = loaded(Sam2Model, folder, config)
            self._fingerprint = digest(folder / FILES[1])
        except Exception as error:  # each of its checks has an error of its own
            raise BoxgraftError(f"{name} is no SAM 2 model: {str(error).splitlines()[0]}") from error

    def things(self, image: LabelledImage) -> Tensor:
        """(N, 4), in pixels. They are computed once, and then read from the cache."""
        key = cache.key("things", RECIPE, self._fingerprint, digest(image.source))
        boxes = load(cache.kept(key, lambda: save({"boxes": self._things(load_image(image.source))})))
        return boxes["boxes"] * torch.tensor([image.width, image.height] * 2)

    def _things(self, picture: Image.Image) -> Tensor:
        pixels = to_tensor(picture.resize((GRID * CELL, GRID * CELL), Image.Resampling.BILINEAR))
        maps = self._model.get_image_embeddings(normalize(pixels, MEAN, STD)[None].to(device()))
        decoded = [self._decoded(maps, points) for points in prompts(maps[-1][0].cpu()).split(AT_ONCE)]
        return whole_things(*map(torch.cat, zip(*decoded, strict=True)))

    def _decoded(self, maps: list[Tensor], points: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """Three masks for each point: their logits, the IoU that they expect, and their windows' corners."""
        corners = (points - WINDOW / 2).round().long().clamp(0, GRID - WINDOW)

        def windows(whole: Tensor) -> Tensor:
            finer = whole.shape[-1] // GRID
            side = finer * WINDOW
            return torch.stack([whole[0, :, y : y + side, x : x + side] for x, y in finer * corners])

        pixels = CELL * points[:, None, None].to(device())
        sparse, dense = self._model.get_prompt_embeddings(pixels, torch.ones_like(pixels[..., 0]).long())
        *fine, coarse = map(windows, maps)
        places = windows(self._model.get_image_wide_positional_embeddings())
        logits, expected, *_ = self._model.mask_decoder(coarse, places, sparse, windows(dense), True, fine)
        return logits.flatten(0, 2).cpu(), expected.flatten().cpu(), corners.repeat_interleave(3, 0)


def prompts(features: Tensor) -> Tensor:
    """The centres of the cells of a (C, G, G) map that stand out most from their surroundings."""
    features = F.normalize(features - features.mean((1, 2), keepdim=True), dim=0)
    near, far = (F.avg_pool2d(features, side, 1, side // 2, count_include_pad=False) for side in (3, 9))
    contrast, centres = ((features + near) / 2 - far).norm(dim=0).flatten(), patch_centres(GRID, GRID)
    return centres[nms(ops.around(centres, torch.tensor(2.5)), contrast, 0.2)[:PROMPTS]]


def whole_things(logits: Tensor, expected: Tensor, corners: Tensor) -> Tensor:
    """In shares of the image's sides: the boxes of the sure, distinct masks that end within their windows."""
    scores = expected * (logits > 1).sum((1, 2)) / (logits > -1).sum((1, 2)).clamp(min=1)
    masks, scores, corners = (one[scores > SURE] for one in (logits > 0, scores, corners))
    local = (masks_to_boxes(masks) + torch.tensor([0, 0, 1, 1])) / FINE
    inside = ((local > 0) & (local < WINDOW)).all(1)
    boxes = (local + corners.repeat(1, 2))[inside] / GRID
    return boxes[nms(boxes, scores[inside], 0.5)]
