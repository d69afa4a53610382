import os
import shutil
import subprocess
import sys

import huggingface_hub
import numpy as np
import pytest
import timm
import torch
from PIL import Image
from safetensors.torch import load_file, save_file

from boxgraft.defaults import BACKBONE
from boxgraft.errors import BoxgraftError
from boxgraft.runtime import cache, engines
from boxgraft.runtime.extractor import Extractor, grid
from boxgraft.runtime.weights import REVISIONS, identify


def noise(width, height, seed=0):
    return np.random.default_rng(seed).integers(0, 256, (height, width, 3), np.uint8)


@pytest.fixture
def backbone(tiny_backbone):
    return identify(str(tiny_backbone))


def test_the_definition_is_timm_s_network(backbone, tiny_backbone):
    pixels = torch.tensor(noise(32, 32))
    theirs = timm.create_model(f"local-dir:{tiny_backbone}", pretrained=True).eval()
    expected = theirs.forward_features((pixels.permute(2, 0, 1)[None] / 255 - 0.5) / 0.25)[0, 1:]
    ours = engines.engine(backbone, "float32")(torch.stack([pixels.flip(0), pixels]))[1]
    assert torch.allclose(ours[..., -32:].flatten(0, 1).float(), expected, atol=3e-3)


def test_tiles_are_stitched_back_in_place(backbone, monkeypatch):
    def corner_pixels(pixels):
        assert pixels.shape[1] * pixels.shape[2] <= 1600 * 16
        return pixels[:, ::4, ::4].half().repeat(1, 1, 1, 32)

    monkeypatch.setattr(engines, "engine", lambda *_: corner_pixels)
    image = noise(512, 192)
    tokens = Extractor(backbone).compute(image, 6144)
    np.testing.assert_allclose(tokens[..., :3], image[::4, ::4], atol=0.2)


@pytest.mark.parametrize("size", [(640, 480), (1, 1), (10_000, 3), (3, 10_000)])
def test_any_shape_gets_about_its_patches(size):
    columns, rows = grid(size, 768)
    assert min(columns, rows) >= 4
    assert 700 < columns * rows < 840


def test_a_changed_image_backbone_or_precision_is_never_served_from_the_cache(
    backbone, tiny_backbone, tmp_path, monkeypatch
):
    path, extractor = tmp_path / "image.png", Extractor(backbone)
    for seed in (0, 1):
        Image.fromarray(noise(64, 48, seed)).save(path)
        for _ in range(2):
            assert torch.equal(extractor.cached(path, 768), extractor.compute(path, 768))

    monkeypatch.setattr(engines, "precision", lambda: "float32")
    assert torch.equal(extractor.cached(path, 768), extractor.compute(path, 768))

    folder = shutil.copytree(tiny_backbone, tmp_path / "backbone")
    original = identify(str(folder))
    weights = {name: weight + 0.1 for name, weight in load_file(folder / "model.safetensors").items()}
    save_file(weights, folder / "model.safetensors")
    other = Extractor(identify(str(folder)))
    assert torch.equal(other.cached(path, 768), other.compute(path, 768))
    with pytest.raises(BoxgraftError, match="other weights"):
        original.folder()


def test_without_a_network_the_message_says_what_to_put_where(backbone, tiny_backbone, monkeypatch):
    def offline(*_, **__):
        raise ConnectionError

    monkeypatch.setattr(huggingface_hub, "hf_hub_download", offline)
    with pytest.raises(BoxgraftError, match=r"download config\.json and model\.safetensors") as refusal:
        identify("someone/small-vit")
    folder = str(refusal.value).split("put them in ")[1]
    assert folder.startswith(str(cache.directory()))
    shutil.copytree(tiny_backbone, folder)
    assert identify("someone/small-vit").fingerprint == backbone.fingerprint


def test_the_starter_s_backbone_is_fetched_at_a_fixed_commit(tiny_backbone, monkeypatch):
    asked = []

    def download(name, file, revision):
        asked.append(revision)
        return str(tiny_backbone / file)

    monkeypatch.setattr(huggingface_hub, "try_to_load_from_cache", lambda *_, **__: None)
    monkeypatch.setattr(huggingface_hub, "hf_hub_download", download)
    assert identify(BACKBONE).name == BACKBONE
    assert asked == [REVISIONS[BACKBONE]] * 2


def test_a_timeout_that_would_overflow_a_socket_is_capped():
    code = "from boxgraft.runtime.weights import hub; print(hub().constants.HF_HUB_ETAG_TIMEOUT)"
    environment = os.environ | {"HF_HUB_ETAG_TIMEOUT": "1500000000"}
    assert subprocess.check_output([sys.executable, "-c", code], env=environment, text=True) == "86400\n"
