from pathlib import Path

import matplotlib
import numpy as np
import pytest
from PIL import Image

from boxgraft.drawing import colour_of, draw, fonts


def test_a_box_is_outlined_in_its_names_colour_on_a_copy():
    blank = Image.new("RGB", (200, 150))
    picture = draw(blank, [[40, 50, 160, 120]], ["cat"], [0.9])
    assert picture.getpixel((40, 100)) == picture.getpixel((159, 119)) == colour_of("Cat") != colour_of("dog")
    assert picture.getpixel((100, 100)) == (0, 0, 0)
    assert blank.getbbox() is None


@pytest.mark.parametrize("size", [(1, 1), (24, 500), (3000, 2000)])
def test_any_box_can_be_drawn_at_any_size(size):
    boxes = [[0, 0, *size], [-50, -50, 1e9, 5], [5, 5, 5, 5]]
    picture = draw(Image.new("RGB", size), boxes, ["x" * 200, "a\nb", "\ud800"])
    assert picture.size == size and picture.getbbox()


def test_tags_of_one_place_do_not_hide_each_other():
    pixels = np.asarray(draw(Image.new("RGB", (300, 300)), [[100, 100, 200, 200]] * 2, ["cat", "dog"]))
    assert (pixels == colour_of("dog")).all(axis=2).sum() > 100


@pytest.fixture
def dejavu_alone(monkeypatch):
    font = Path(matplotlib.get_data_path(), "fonts/ttf/DejaVuSans.ttf")
    monkeypatch.delenv("BOXGRAFT_FONT", raising=False)
    monkeypatch.setattr(fonts, "_installed", lambda: [font])


@pytest.mark.parametrize("name", ["кошка", "γάτα", "قطة"])
def test_a_name_gets_a_font_that_has_its_script(dejavu_alone, name):
    [(text, font)] = fonts.runs(name, 20)
    assert (text, font.getname()[0]) == (name, "DejaVu Sans")


def test_a_letter_that_no_font_has_is_spelled_out(dejavu_alone):
    assert "".join(text for text, _ in fonts.runs("ж猫", 20)) == "жU+732B "
