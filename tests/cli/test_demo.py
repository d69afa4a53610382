import sys
from pathlib import Path

from boxgraft import Detector


def test_the_starter_learns_coins_and_keeps_its_classes(cli):
    status, out, _ = cli("demo")
    assert status == 0
    rows = {line.split()[0]: line for line in out.splitlines() if line}
    assert rows["coins"].endswith(" 24 coin")
    assert "1 cup" in rows["coffee"]
    for photo, name in {"cat": "cat", "astronaut": "person", "motorbike": "motorbike"}.items():
        assert rows[photo].count(f"1 {name}") == 2, "before and after"

    folder = Path("boxgraft-demo")
    assert (folder / "coins-before.png").read_bytes() != (folder / "coins-after.png").read_bytes()
    assert Detector.load(folder / "taught.safetensors").taught_classes == ["coin", "cup"]
    assert cli("demo").status == 0


def test_without_scikit_image_it_says_what_to_install(cli, monkeypatch, tiny_detector):
    monkeypatch.setitem(sys.modules, "skimage", None)
    monkeypatch.setattr(Detector, "load", lambda source, host: tiny_detector)
    assert cli("demo").refused("pip install scikit-image")
