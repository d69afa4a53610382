import numpy as np
import pytest
import torch

from boxgraft import load_dataset
from boxgraft.structures import ops
from boxgraft.training.prime_sampling import PrimeSampler
from boxgraft.training.scale import choose_scale


def test_prime_chances_on_paper():
    chances = PrimeSampler().chances(torch.tensor([0.3, 0.5, 0.55, 0.65, 0.75, 0.85, 1.0]))
    assert chances.tolist() == pytest.approx([0, 0.05, 0.05, 0.2, 0.3, 0.2, 0.2])


def test_prime_draws_fill_the_bins_in_the_paper_s_ratios():
    box = torch.tensor([[100.0, 100, 200, 160]])
    drawn = PrimeSampler().around(box, [20_000], (400, 400), torch.Generator().manual_seed(0))
    counts = np.histogram(ops.iou(drawn, box), [0.5, 0.6, 0.7, 0.8, 1.01])[0]
    assert counts / 20_000 == pytest.approx([0.1, 0.2, 0.3, 0.4], abs=0.02)


@pytest.mark.parametrize(
    ("image", "box", "patches"), [(2000, 600, 768), (2000, 180, 3072), (2000, 40, 24576), (200, 4, 768)]
)
def test_small_objects_get_a_finer_scale_if_the_pixels_are_there(image, box, patches):
    data = load_dataset(
        [(np.zeros((image, image), np.uint8), [(n, 0, n + box, box) for n in range(30)], ["a"] * 30)]
    )
    assert choose_scale(data) == patches
