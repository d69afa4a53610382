import random

import pytest
import torch
from PIL import Image, ImageDraw, ImageFont

from boxgraft import load_dataset
from boxgraft.graft.settings import Adapting
from boxgraft.graft.symmetries import SYMMETRIES, symmetries
from boxgraft.graft.windows import Windows

MIRROR, HALF_TURN, QUARTER_TURN = (True, 0), (False, 2), (False, 1)
ARROW = [(0, 20), (20, 0), (20, 14), (44, 14), (44, 26), (20, 26), (20, 40)]


def glyph(name):
    mask = Image.new("L", (80, 80))
    pen = ImageDraw.Draw(mask)
    if name in ("left", "right"):
        pen.polygon([(x if name == "left" else 44 - x, y) for x, y in ARROW], 255)
    elif name in ("disc", "ring"):
        pen.ellipse((0, 0, 40, 40), 255 * (name == "disc"), 255, 5)
    else:
        pen.text((5, 5), name, 255, ImageFont.load_default(56))
    return mask.crop(mask.getbbox())


def signs(*names, count=6):
    """Each in another colour, size and place, and loosely boxed."""
    chance, examples = random.Random(0), []
    for name in names * count:
        picture, mask = (
            Image.new("RGB", (160, 120), "grey"),
            glyph(name).rotate(chance.uniform(-6, 6), expand=True),
        )
        mask = mask.resize([round(side * zoom) for zoom in [chance.uniform(0.8, 1.2)] for side in mask.size])
        x, y = chance.randint(5, 90), chance.randint(5, 55)
        picture.paste(chance.choice(["white", "black", "yellow"]), (x, y), mask)
        box = [side + chance.uniform(-2, 2) for side in (x, y, x + mask.width, y + mask.height)]
        examples.append((picture, [box], [name]))
    return load_dataset(examples)


def test_arrows_are_not_mirrored_into_each_other():
    allowed = symmetries(signs("left", "right", "disc"))
    for name in ("left", "right"):
        assert not {MIRROR, HALF_TURN} & allowed[name]
        assert {(False, 0), (True, 2)} <= allowed[name]
    assert allowed["disc"] == set(SYMMETRIES)


def test_a_six_is_not_turned_into_a_nine():
    allowed = symmetries(signs("6", "9"))
    assert HALF_TURN not in allowed["6"] | allowed["9"]
    assert QUARTER_TURN in allowed["6"] & allowed["9"]


@pytest.mark.parametrize("names", [("left",), ("disc", "ring", "7")])
def test_everything_else_may_lie_any_way_up(names):
    assert all(own == set(SYMMETRIES) for own in symmetries(signs(*names)).values())


def test_a_windows_boxes_and_background_follow_its_pixels():
    picture = Image.new("RGB", (320, 200), "grey")
    picture.paste("red", (100, 60, 160, 90))
    plain = torch.ones(200, 320)
    plain[60:90, 100:160] = 0
    images = dict(enumerate(load_dataset([(picture, [(100, 60, 160, 90)], ["bar"])])))
    windows = Windows(images, lambda _: plain, {"bar": set(SYMMETRIES)}, 768, 4, Adapting(turns=1))
    upright = []
    for seed in range(40):
        window = windows.draw(torch.Generator().manual_seed(seed))
        for box in window.boxes:
            red, green, _ = window.pixels.int().unbind(2)
            places = (red - green > 60).nonzero().flip(1)
            assert torch.cat([places.amin(0), places.amax(0) + 1]).tolist() == pytest.approx(
                (4 * box).tolist(), abs=1.5
            )
            x, y = ((box[:2] + box[2:]) / 2).long()
            assert window.background[y, x] < 0.5
            upright.append(bool(box[2] - box[0] > box[3] - box[1]))
    assert 0.25 < sum(upright) / len(upright) < 0.75
