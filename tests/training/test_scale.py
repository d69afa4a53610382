import pytest
from PIL import Image

from boxgraft import load_dataset
from boxgraft.training.base import PRESETS
from boxgraft.training.scale import choose_scale, too_small


@pytest.mark.parametrize(("side", "scale"), [(200, 280), (88, 280), (50, 768)])
def test_the_fast_preset_s_long_first_step_must_earn_its_cost(side, scale):
    images = load_dataset([(Image.new("RGB", (400, 400)), [(0, 0, side, side)], ["thing"])] * 50)
    assert choose_scale(images, 280) >= scale
    assert (choose_scale(images, 280) == 280) == (scale == 280)


def test_a_faster_preset_gives_the_same_lesson_fewer_patches():
    images = load_dataset([(Image.new("RGB", (1000, 1000)), [(0, 0, 90, 90)], ["thing"])] * 50)
    fast, default = (choose_scale(images, recipe.patches) for recipe in PRESETS.values())
    assert fast < default


def test_objects_too_small_for_any_scale_get_the_finest():
    def lesson(side):
        return load_dataset([(Image.new("L", (4000, 3000)), [(0, 0, side, side)], ["speck"])] * 5)

    assert [choose_scale(lesson(side)) for side in (50, 40, 10)] == [24576] * 3
    assert [too_small(lesson(side), 24576) for side in (40, 10)] == [[], ["speck"]]
