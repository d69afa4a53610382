import errno
import json
import lzma
import os
import pickle
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import torch
from safetensors import safe_open
from safetensors.torch import load_file, save_file

import boxgraft
from boxgraft import BoxgraftError, Detector
from boxgraft.checkpoint.file import FORMAT
from boxgraft.defaults import STARTERS
from boxgraft.inference.model import Correction


def rewritten(source, target, change):
    with safe_open(source, "pt") as file:
        header = json.loads(file.metadata()["boxgraft"])
    change(header)
    save_file(load_file(source), target, {"boxgraft": json.dumps(header)})
    return target


def test_a_saved_model_detects_bit_for_bit_the_same(tiny_detector, shapes, tmp_path):
    taught = tiny_detector.learn(shapes(["yellow", "green"]), steps=3, wrong=shapes(["red"], 1))
    taught.save(tmp_path / "new" / "model.safetensors")
    loaded = Detector.load(tmp_path / "new" / "model.safetensors")
    picture = shapes(["yellow", "red"], 1, seed=9)[0][0]
    before, after = taught.detect(picture, 0), loaded.detect(picture, 0)
    assert loaded.describe() == taught.describe()
    assert "yellow" in before.names
    assert before.names == after.names
    assert np.array_equal(before.xyxy, after.xyxy)
    assert np.array_equal(before.scores, after.scores)


SAMPLES = {
    "": {"base_classes": ["blue"], "taught_classes": ["yellow"], "corrected_classes": ["blue"]},
    "-defrcn": {"taught_classes": ["yellow", "purple"], "ensemble": True, "generator_classes": 2},
    "-imprinted": {"taught_classes": ["yellow"], "hidden_classes": ["red"], "corrected_classes": ["blue"]},
    "-host": {"host": "hf:miniature/detr", "base_classes": ["ball", "cube"], "corrected_classes": ["ball"]},
}


def unpacked(name, folder):
    """Each sample is a miniature model with most weights zeroed, so that it packs small."""
    path = folder / f"{name}.safetensors"
    path.write_bytes(lzma.decompress(Path(__file__).with_name(f"{path.name}.xz").read_bytes()))
    return path


@pytest.mark.parametrize("version", range(1, FORMAT + 1))
@pytest.mark.parametrize("kind", SAMPLES)
def test_every_format_opens_whole(version, kind, tmp_path):
    path = unpacked(f"format-{version}{kind}", tmp_path)
    detector = Detector.load(path)
    assert {key: detector.describe()[key] for key in SAMPLES[kind]} == SAMPLES[kind]
    detector.save(tmp_path / "again.safetensors")
    assert Detector.load(tmp_path / "again.safetensors").describe() == detector.describe()
    kept = [tensor.float() for tensor in load_file(tmp_path / "again.safetensors").values()]
    for name, tensor in load_file(path).items():
        if version > 1 or name not in solved_anew(path):
            assert any(torch.equal(tensor.float(), other) for other in kept), name


def solved_anew(path):
    """The tensors of format 1 that only its heads read."""
    with safe_open(path, "pt") as file:
        model = json.loads(file.metadata()["boxgraft"])["model"]
    names = [[one["row"], (one.get("probe") or {}).get("rows")] for one in model["grafts"]]
    if model.get("imprinting"):
        names += [one["details"].values() for one in model["grafts"]]
        names += [
            one["wrong"].values()
            for one in model["corrections"]
            if one["name"] not in model["base"]["classes"]
        ]
    names += [one["wrong"].values() for one in model["corrections"] if not one["certain"]]
    return {name for some in names for name in some}


def test_the_head_of_format_1_is_solved_from_its_statistics(tmp_path):
    model = Detector.load(unpacked("format-1", tmp_path))._model
    [domain] = model.domains
    head, yellow = domain.head(model.base), domain.classes["yellow"].examples
    assert head(yellow.features.mean[None], yellow.details.mean[None]) > 0.8
    assert head.inside(model.base.statistics.means).max() < 0.2


def test_tensors_are_named_for_their_place(tiny_model):
    assert {"base.rows", "base.general.semantic.weight"} <= load_file(tiny_model).keys()


@pytest.mark.parametrize(
    ("damage", "reason"),
    [
        (lambda whole: whole[:-100], "cut short"),
        (lambda whole: b"", "cut short"),
        (lambda whole: pickle.dumps({"weights": [1]}), "not a safetensors file"),
        (lambda whole: whole[:-1] + bytes([whole[-1] ^ 1]), "damaged"),
        (lambda whole: whole.replace(b"blue", b"glue"), "damaged"),
    ],
)
def test_a_damaged_file_is_refused(tiny_model, tmp_path, damage, reason):
    (tmp_path / "bad").write_bytes(damage(tiny_model.read_bytes()))
    with pytest.raises(BoxgraftError, match=reason):
        Detector.load(tmp_path / "bad")


def test_missing_foreign_and_newer_files_are_refused(tiny_model, tmp_path):
    save_file({"weight": torch.zeros(1)}, tmp_path / "foreign")
    newer = rewritten(
        tiny_model, tmp_path / "newer", lambda header: header.update(format=FORMAT + 1, checksum=[])
    )
    for path, reason in [
        (tmp_path / "absent", "no model file"),
        (tmp_path, "no model file"),
        (tmp_path / "foreign", "not a boxgraft model"),
        (newer, "upgrade boxgraft"),
    ]:
        with pytest.raises(BoxgraftError, match=reason):
            Detector.load(path)


@pytest.mark.parametrize(
    "change",
    [
        lambda model: {"base": replace(model.base, patches=10**9)},
        lambda model: {"base": replace(model.base, rows=model.base.rows[:1])},
        lambda model: {"corrections": (Correction("cow", model.base.statistics.background),)},
    ],
)
def test_a_file_whose_parts_do_not_fit_is_refused(tiny_detector, tmp_path, change):
    Detector(replace(tiny_detector._model, **change(tiny_detector._model))).save(tmp_path / "odd")
    with pytest.raises(BoxgraftError, match="don't fit"):
        Detector.load(tmp_path / "odd")


def test_numbers_that_are_not_finite_are_neither_written_nor_read(tiny_detector, tmp_path, monkeypatch):
    model, path = tiny_detector._model, tmp_path / "model.safetensors"
    broken = Detector(replace(model, base=replace(model.base, rows=model.base.rows * torch.nan)))
    tiny_detector.save(path)
    with pytest.raises(BoxgraftError, match="not finite"):
        broken.save(path)
    assert Detector.load(path).classes == tiny_detector.classes

    with monkeypatch.context() as careless:
        careless.setattr(torch.Tensor, "isfinite", lambda tensor: torch.ones_like(tensor))
        broken.save(path, overwrite=True)
    with pytest.raises(BoxgraftError, match="damaged"):
        Detector.load(path)


def test_a_full_disk_leaves_the_old_model_whole(tiny_detector, tmp_path, monkeypatch):
    path = tmp_path / "model.safetensors"
    tiny_detector.save(path)
    old = path.read_bytes()

    def full(_):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(BoxgraftError, match="No space left"):
        tiny_detector.forget("red").save(path)
    assert path.read_bytes() == old
    assert list(tmp_path.iterdir()) == [path]


def test_the_starters_are_small_and_name_their_backbones():
    assert sum(file.stat().st_size for file in Path(boxgraft.__file__).parent.rglob("*.safetensors")) < 25e6
    for name, size in zip(STARTERS, ("small", "small", "base"), strict=True):
        description = Detector.load(name).describe()
        assert len(description["base_classes"]) == 20
        assert description["backbone"] == f"timm/vit_{size}_patch14_dinov2.lvd142m"
