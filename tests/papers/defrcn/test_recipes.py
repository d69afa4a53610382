"""The published presets against their sources, and what they cost in the cache."""

import shutil
from dataclasses import replace

import numpy as np
import pytest
import torch
from safetensors.torch import load_file, save_file

import boxgraft
from boxgraft import Dataset, Detector, load_dataset
from boxgraft.papers.defrcn import views
from boxgraft.papers.defrcn.augmentation import TrainingImage, drawn_zoom
from boxgraft.papers.defrcn.presets import PRESETS
from boxgraft.papers.niff.presets import NIFF, PLAIN
from boxgraft.runtime import cache
from boxgraft.training.loop import seeded

SMALL = {"schedule.batch": 1, "loss.rois": 8, "loss.proposals": 16}


@pytest.mark.parametrize(
    ("settings", "shots", "steps", "rate", "drop", "warm"),
    [
        (PLAIN["voc"], 1, 1000, 0.01, 800, 0),
        (PLAIN["voc"], 10, 4000, 0.01, 3200, 0),
        (PLAIN["coco"], 10, 6000, 0.01, 4800, 0),
        (PLAIN["coco"], 30, 12_000, 0.01, 9600, 0),
        (PLAIN["tfa-voc"], 10, 40_000, 0.001, 35_000, 0),
        (PLAIN["tfa-coco"], 30, 240_000, 0.001, 216_000, 10),
        (NIFF["voc"], 10, 1875, 0.01, 1500, 200),
        (NIFF["coco"], 10, 5000, 0.005, 4000, 200),
    ],
)
def test_each_method_has_its_own_schedule(settings, shots, steps, rate, drop, warm):
    schedule = replace(settings.schedule, steps=settings.steps(shots))
    assert schedule.steps == steps
    assert schedule.rate_at(0) == pytest.approx(rate / max(warm, 1))
    assert [schedule.rate_at(step) for step in (drop - 1, drop)] == pytest.approx([rate, rate / 10])


@pytest.mark.parametrize(("name", "least", "warm_up"), [("voc", 480, 100), ("coco", 640, 1000)])
def test_short_sides_and_warm_up_are_defrcns(name, least, warm_up):
    assert PRESETS[name].schedule.warm_up == warm_up
    for settings in (PRESETS[name], NIFF[name], PLAIN[name], PLAIN[f"tfa-{name}"]):
        zooms = (drawn_zoom(settings.zoom, settings.sizes, seeded(draw)) for draw in range(200))
        assert {PRESETS[name].design.fitted((500, 375), zoom)[1] for zoom in zooms} == set(
            range(least, 801, 32)
        )


@pytest.mark.parametrize(
    ("preset", "raw"), [("voc", True), ("coco", True), ("expandable", True), ("cpu", False)]
)
def test_published_rates_train_the_raw_filters_and_difficult_boxes(
    tmp_path, tiny_resnet, shapes, preset, raw
):
    weights = load_file(shutil.copytree(tiny_resnet, tmp_path / "resnet") / "model.safetensors")
    weights["layer3.0.bn1.running_var"] = torch.full((32,), 4.0)
    save_file(weights, tmp_path / "resnet" / "model.safetensors")
    [image] = load_dataset(shapes(["blue", "red"], 1))
    data = Dataset([replace(image, difficult=np.array([False, True]))])
    still = SMALL | {"design.short_side": 64, "schedule.rate": 0, "cosine_epochs": 0}
    base = boxgraft.train(
        data, arch="defrcn", backbone=tmp_path / "resnet", preset=preset, settings=still, steps=1
    )
    base.save(tmp_path / "base")
    network = Detector.load(tmp_path / "base")._model.base.network
    wanted = weights["layer3.0.conv1.weight"] / (1 if raw else 2)
    torch.testing.assert_close(network.weights["res4.0.conv1.weight"], wanted, atol=1e-3, rtol=0)
    assert float(network.module.res4[0].bn1.running_var[0]) == pytest.approx(4 if raw else 1, abs=1e-3)
    assert base.classes == (["blue", "red"] if raw else ["blue"])


def test_defrcns_fine_tuning_mirrors_and_resizes(tiny_rcnn, shapes, monkeypatch):
    seen, tensors = set(), TrainingImage.tensors

    def noted(self, design, zoom=1):
        seen.add((float(self.boxes[0, 0]), zoom))
        return tensors(self, design, zoom)

    monkeypatch.setattr(TrainingImage, "tensors", noted)
    tiny_rcnn.learn(shapes(["yellow"], 1), method="finetune", preset="tfa-voc", steps=8, settings=SMALL)
    edges, zooms = map(set, zip(*seen, strict=True))
    assert len(edges) == 2
    assert len(zooms) > 3


@pytest.fixture(scope="module")
def calibrated(tiny_rcnn, tiny_resnet, shapes):
    settings = SMALL | {"calibrator": str(tiny_resnet)}
    return tiny_rcnn.learn(shapes(["yellow"], 1), method="finetune", preset="voc", steps=1, settings=settings)


def test_the_calibration_block_sees_the_original_image(calibrated, shapes, tmp_path, monkeypatch):
    calibrated.save(tmp_path / "model")
    sizes, resized = [], views.resized
    monkeypatch.setattr(views, "resized", lambda picture, size: sizes.append(size) or resized(picture, size))
    picture, loaded = shapes(["yellow"], 1)[0][0], Detector.load(tmp_path / "model")
    assert "yellow" in loaded.detect(picture, 0).names
    loaded.detect(picture.resize((1600, 1200)), 0)
    assert sizes == [(176, 128), (160, 120), (176, 128), (176, 128)]


def test_an_export_holds_the_calibration_block(calibrated, shapes, tmp_path, float32):
    calibrated.export(tmp_path / "model.onnx")
    picture, exported = shapes(["yellow"], 1)[0][0], Detector.load(tmp_path / "model.onnx")
    for one in (picture, picture.resize((400, 240))):
        ours, theirs = (model.detect(one, 0, "yellow").scores[:3] for model in (calibrated, exported))
        assert theirs == pytest.approx(ours, abs=0.01)
        assert len(ours)


def entries():
    return {path.name for path in (cache.directory() / "boxgraft-entries").iterdir()}


def test_scoring_a_fine_tuned_network_caches_nothing_of_its_own(tiny_rcnn, shapes, tmp_path, monkeypatch):
    tuned = tiny_rcnn.learn(shapes(["yellow"], 1), method="finetune", steps=1, settings={"calibrate": False})
    monkeypatch.setenv("BOXGRAFT_CACHE", str(tmp_path))
    tiny_rcnn.evaluate(test := shapes(["blue", "red"], 2, seed=4))
    before = entries()
    tuned.evaluate(test)
    assert entries() == before


def test_a_set_too_large_for_the_cache_keeps_its_first_images(tiny_rcnn, shapes, tmp_path, monkeypatch):
    monkeypatch.setenv("BOXGRAFT_CACHE", str(tmp_path))
    test = shapes(["blue", "red"], 12, seed=4)
    tiny_rcnn.evaluate(test[:1])
    first, room = entries(), 7 * cache.size()
    monkeypatch.setenv("BOXGRAFT_CACHE_GB", str(room / 1e9))
    result, kept = tiny_rcnn.evaluate(test), entries()
    assert first < kept
    assert cache.size() < 0.6 * room
    computed, resized = [], views.resized
    monkeypatch.setattr(views, "resized", lambda *given: computed.append(given) or resized(*given))
    assert tiny_rcnn.evaluate(test).overall == result.overall
    assert len(computed) < len(test)
