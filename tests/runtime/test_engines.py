import gc
import json
import os
import subprocess
import sys
import weakref

import numpy as np
import pytest
import timm
import torch
from safetensors.torch import load_file, save_file

from boxgraft.backbones.adapter import Adapter
from boxgraft.backbones.vit import Backbone
from boxgraft.runtime import engines, preparing, quantising
from boxgraft.runtime.compiled import Compiled
from boxgraft.runtime.extractor import Extractor
from boxgraft.runtime.preparing import least_cosine
from boxgraft.runtime.synthetic import synthetic
from boxgraft.runtime.vit_graph import vit_graph
from boxgraft.runtime.weights import identify


def pictures(size=(64, 48)):
    return torch.from_numpy(np.stack([synthetic(seed, size) for seed in range(100, 104)]))


def cosine_to_float(backbone, precision="int8", adapter=None, size=(64, 48)):
    ours, exact = (engines.engine(backbone, each, adapter)(pictures(size)) for each in (precision, "float32"))
    return least_cosine(ours, exact, 3)


def adapter_of(seed):
    chance = torch.Generator().manual_seed(seed)
    shapes = {"blocks.0.attn.qkv": (96, 32), "blocks.2.mlp.fc2": (32, 128)}
    return Adapter(
        {
            name: (
                torch.randn(outputs, 2, generator=chance) / 3,
                torch.randn(2, inputs, generator=chance) / 3,
            )
            for name, (outputs, inputs) in shapes.items()
        }
    )


@pytest.fixture
def lively(tiny_backbone, tmp_path):
    """Makes backbones in which every block matters. A new DINOv2 scales its blocks to nearly nothing."""

    def make(**changes):
        config = json.loads((tiny_backbone / "config.json").read_text())
        config["architecture"] = changes.pop("architecture", config["architecture"])
        config["model_args"] |= {"num_heads": 2, **changes}
        torch.manual_seed(1)
        weights = timm.create_model(
            config["architecture"], num_classes=0, **config["model_args"]
        ).state_dict()
        for weight in weights.values():
            weight += torch.randn_like(weight) * (0.3 if weight.dim() == 1 else 0.1)
        save_file(weights, tmp_path / "model.safetensors")
        (tmp_path / "config.json").write_text(json.dumps(config))
        return identify(str(tmp_path))

    return make


@pytest.mark.parametrize(
    "changes",
    [
        {},
        {"reg_tokens": 2, "no_embed_class": True},
        {"reg_tokens": 1, "qkv_bias": False, "act_layer": "gelu_tanh"},
        {"architecture": "vit_base_patch16_clip_quickgelu_224"},
        {"architecture": "vit_giant_patch14_dinov2", "mlp_ratio": 4},
    ],
)
def test_the_graph_is_the_network(lively, changes):
    network = Backbone(lively(**changes).folder())
    graph = Compiled(vit_graph(network, {}).SerializeToString(), "f32")
    for pixels in (pictures((20, 100))[0], pictures((48, 32))[1]):
        np.testing.assert_allclose(graph(pixels.numpy(), 1), network(pixels[None])[0], atol=1e-3)


@pytest.mark.parametrize("precision", ["int8", "bfloat16"])
def test_a_quicker_precision_follows_float_at_any_size(lively, precision):
    backbone = lively()
    assert b"QuantizeLinear" in engines.int8_graph(backbone).graph
    for size in [(128, 96), (16, 400)]:
        assert cosine_to_float(backbone, precision, size=size) > 0.99


def test_a_layer_that_eight_bits_can_t_carry_stays_in_float(lively, monkeypatch):
    """Pairs of neurons are huge and cancel out, so that their rounding drowns the others."""
    folder = lively().folder()
    weights = load_file(folder / "model.safetensors")
    weights["blocks.2.mlp.fc1.weight"][:8] = 500 * weights["blocks.2.mlp.fc1.weight"][:4].repeat(2, 1)
    weights["blocks.2.mlp.fc1.bias"][:8] = torch.tensor([2000] * 4 + [2003] * 4)
    weights["blocks.2.mlp.fc2.weight"][:, 4:8] = -weights["blocks.2.mlp.fc2.weight"][:, :4]
    save_file(weights, folder / "model.safetensors")
    network = Backbone(folder)
    everything = vit_graph(network, quantising.calibrated(network, pictures())).SerializeToString()
    ruined = torch.from_numpy(Compiled(everything, "f32")(pictures()[0].numpy(), 1))
    assert least_cosine(ruined[None], network(pictures()[:1]), 3) < 0.98
    backbone = identify(str(folder))
    assert cosine_to_float(backbone) > 0.99
    assert b"QuantizeLinear" in engines.int8_graph(backbone).graph

    monkeypatch.setattr(quantising, "within", lambda budget, layers, harm: layers)
    assert b"QuantizeLinear" not in preparing.prepared(network).graph


def test_an_unknown_architecture_runs_in_pytorch(lively):
    backbone = lively(qk_norm=True)
    assert engines.int8_graph(backbone) is None
    assert cosine_to_float(backbone) > 0.9999


def test_avx2_without_vnni_can_t_overflow(lively):
    network = Backbone(lively().folder())
    for layer in quantising.calibrated(network, pictures()).values():
        assert 64 < layer.weight.abs().max() <= 127
        assert 255 * layer.weight.unflatten(1, (-1, 2)).sum(2).abs().max() < 2**15


def test_an_adapter_is_merged_into_the_weights(lively):
    backbone, adapter = lively(), adapter_of(0)
    network = Backbone(backbone.folder())
    plain = network(pictures())
    for name, (up, down) in adapter.factors.items():
        layer = network.vit.get_submodule(name)
        layer.register_forward_hook(lambda _, x, y, up=up, down=down: y + x[0] @ down.T @ up.T)
    assert least_cosine(plain, network(pictures()), 3) < 0.98
    for precision in ("int8", "float32"):
        adapted = engines.engine(backbone, precision, adapter)(pictures())
        assert least_cosine(adapted, network(pictures()), 3) > 0.99


def test_each_adapter_has_its_own_cached_features(lively):
    backbone, picture = lively(), synthetic(0, (64, 48))
    extractors = [Extractor(backbone, adapter) for adapter in (None, adapter_of(0), adapter_of(1))]
    for extractor in extractors * 2:
        assert torch.equal(extractor.cached(picture, 64), extractor.compute(picture, 64))
    assert len({*extractors, Extractor(backbone, adapter_of(1))}) == 3


def test_an_adapted_engine_is_built_once_and_goes_with_its_adapter(lively, monkeypatch):
    backbone, adapter = lively(), adapter_of(2)
    engine = weakref.ref(engines.engine(backbone, "int8", adapter))
    tokens = engine()(pictures())
    del adapter
    gc.collect()
    assert engine() is None
    monkeypatch.delattr(preparing, "prepared")
    assert torch.equal(engines.engine(backbone, "int8", adapter_of(2))(pictures()), tokens)


def test_the_runtimes_start_no_telemetry(tmp_path):
    (tmp_path / "openvino_telemetry.py").write_text("raise SystemExit('the telemetry was imported')")
    code = """
import os, sys
from boxgraft.runtime import compiled, offline
compiled.machine(), offline.onnxruntime()
assert not [name for name in sys.modules if "telemetry" in name]
assert os.environ["ORT_DISABLE_TELEMETRY"] == "1"
"""
    environment = {name: value for name, value in os.environ.items() if name != "ORT_DISABLE_TELEMETRY"}
    done = subprocess.run([sys.executable, "-c", code], cwd=tmp_path, env=environment, capture_output=True)
    assert done.returncode == 0, done.stderr


def test_tiles_side_by_side_give_the_same_tokens(lively):
    engine, threads, results = engines.engine(lively(), "int8"), torch.get_num_threads(), []
    try:
        for count in (1, 2):
            torch.set_num_threads(count)
            results.append(engine(pictures()))
    finally:
        torch.set_num_threads(threads)
    assert torch.equal(*results)
