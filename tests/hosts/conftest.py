import numpy as np
import pytest
import torch
from PIL import ImageColor

from boxgraft import Detector
from boxgraft.hosts import frozen


class Discs:
    """A host that finds discs by their colour, and calls each what `says` does."""

    def __init__(self, says, score=0.9):
        self.says, self.score, self.classes, self.runs = says, score, list(dict.fromkeys(says.values())), 0

    def detect(self, image):
        self.runs += 1
        boxes, names = [], []
        for colour, name in self.says.items():
            rows, columns = (np.asarray(image) == ImageColor.getrgb(colour)).all(2).nonzero()
            if len(rows):
                boxes.append([columns.min(), rows.min(), columns.max(), rows.max()])
                names.append(name)
        return boxes, [self.score] * len(names), names


@pytest.fixture
def discs():
    return Discs


@pytest.fixture
def hosted(tiny_model):
    """A host on the miniature base, which knows blue and red."""
    return lambda host: Detector.load(tiny_model, host=host)


@pytest.fixture
def picture(shapes):
    return lambda *colours, seed=9: shapes(colours, 1, seed)[0][0]


@pytest.fixture(autouse=True)
def no_open_host():
    frozen._reopened.cache_clear()


@pytest.fixture
def detr_folder(tmp_path):
    """A random DETR in miniature. Its weights are large, so that its queries differ."""
    transformers = pytest.importorskip("transformers")

    def make(names=("blue", "ball", "cube"), seed=0, folder=tmp_path / "detr"):
        torch.manual_seed(seed)
        backbone = transformers.ResNetConfig(
            embedding_size=8, hidden_sizes=[8, 8], depths=[1, 1], layer_type="basic", out_features=["stage2"]
        )
        sizes = {
            f"{side}_{size}": 1 for side in ("encoder", "decoder") for size in ("layers", "attention_heads")
        }
        config = transformers.DetrConfig(
            backbone_config=backbone,
            d_model=16,
            encoder_ffn_dim=16,
            decoder_ffn_dim=16,
            num_queries=20,
            init_std=0.5,
            id2label=dict(enumerate(names)),
            **sizes,
        )
        transformers.DetrForObjectDetection(config).save_pretrained(folder)
        transformers.DetrImageProcessor(size={"shortest_edge": 64, "longest_edge": 96}).save_pretrained(
            folder
        )
        return folder

    return make
