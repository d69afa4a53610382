import json
import shutil
from pathlib import Path

import pytest

from boxgraft.runtime import cache


def test_info_on_a_model(cli, tiny_model, tiny_detector):
    assert json.loads(cli("info", tiny_model, "--json").out) == json.loads(
        json.dumps(tiny_detector.describe())
    )
    assert ", ".join(tiny_detector.classes) in cli("info", tiny_model).out


def test_info_on_data_lists_classes_and_all_that_was_mended(cli, photos):
    folder = photos(extra=[[5, 5, 0, 0], [100, 50, 60, 20]])
    status, out, _ = cli("info", folder)
    assert status == 0
    assert ["blob", "3", "4", "0", "24", "44", "44"] in [line.split() for line in out.splitlines()]
    assert "clipped: 1" in out
    assert "no area, dropped: 1" in out

    described = json.loads(cli("info", folder / "labels.json", "--json").out)
    assert (described["images"], described["classes"][0]["boxes"]) == (3, 4)
    assert set(described["findings"]) == {"clipped", "no_area"}


def test_commands_take_a_zip_and_score_its_background(cli, photos, tiny_model, tiny_detector):
    folder = photos()
    (folder / "labels.json").unlink()
    (folder / "classes.txt").write_text(tiny_detector.classes[0])
    (folder / "0.txt").write_text("0 0.25 0.35 0.35 0.45")
    shutil.make_archive("set", "zip", folder)
    assert cli("info", "set.zip").out.startswith("1 image, 1 box; yolo")
    assert json.loads(cli("evaluate", tiny_model, "set.zip", "--json").out)["images"] == 3
    with pytest.warns(UserWarning, match="scored as holding nothing: 2"):
        assert tiny_detector.evaluate("set.zip").images == 3


def test_info_reads_the_split_asked_for(cli, photos):
    photos("set/train", count=3)
    photos("set/test", count=2)
    assert cli("info", "set").out.startswith("3 images")
    assert cli("info", "set", "--split", "test").out.startswith("2 images")


def test_info_draws_the_labels_but_never_over_the_images(cli, photos):
    original = (photos() / "0.png").read_bytes()
    assert cli("info", "photos", "--draw", "drawn").status == 0
    assert Path("drawn/0.png").read_bytes() != original
    assert cli("info", "photos", "--draw", "photos").status == 1
    assert Path("photos/0.png").read_bytes() == original


def test_class_names_stay_text(cli, photos):
    out = cli("info", photos(names=["[red]:smile:", "\x1b[2Jgone"])).out
    assert "[red]:smile:" in out
    assert "\x1b" not in out


def test_cache_is_shown_and_cleared(cli, monkeypatch, tmp_path):
    monkeypatch.setenv("BOXGRAFT_CACHE", str(tmp_path / "cache"))
    cache.write("entry", bytes(5000))
    out = cli("cache").out
    assert str(tmp_path / "cache") in out
    assert "5.0 kB" in out
    assert "Freed 5.0 kB" in cli("cache", "clear").err
    assert cache.read("entry") is None
