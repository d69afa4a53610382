import pytest
from PIL import Image

from boxgraft import load_dataset
from boxgraft.methods.scale import choose_scale


@pytest.mark.parametrize(("side", "scale"), [(200, 320), (88, 320), (50, 768)])
def test_the_fast_preset_s_long_first_step_must_earn_its_cost(side, scale):
    images = load_dataset([(Image.new("RGB", (400, 400)), [(0, 0, side, side)], ["thing"])] * 50)
    assert choose_scale(images, 320) >= scale
    assert (choose_scale(images, 320) == 320) == (scale == 320)
