import numpy as np
import pytest
import torch

from boxgraft import load_dataset
from boxgraft.graft.negatives import decoys
from boxgraft.graft.samples import UNKNOWN, Samples, gather
from boxgraft.heads.discriminants import Gate, Ranker
from boxgraft.inference.families import view_of
from boxgraft.statistics.gaussian import Gaussian
from boxgraft.structures import ops
from boxgraft.training.loop import seeded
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


def samples(count, label, shift=0.0, size=3.0):
    details = 0.1 * torch.randn(count, 50) + shift * torch.eye(50)[0]
    numbers, ones = torch.arange(count), torch.ones(count)
    return Samples(details, details, torch.full((count,), label), ones, size * ones, numbers % 6, numbers)


def test_only_unboxed_things_that_differ_from_the_examples_are_decoys():
    torch.manual_seed(0)
    examples, instances, dust = samples(18, 0), samples(30, UNKNOWN), samples(20, UNKNOWN, shift=1.5)
    assert len(decoys(examples, instances)) == 0
    assert len(decoys(examples, samples(20, UNKNOWN, shift=1.5, size=1))) == 0
    is_dust = decoys(examples, Samples.join([instances, dust])).details[:, 0] > 0.75
    assert is_dust.sum() == 20
    assert (~is_dust).sum() < 10


def test_discriminants_look_past_the_direction_in_which_classes_vary():
    torch.manual_seed(0)

    def draw(side):  # a long thin cloud, whose twin lies just beside it
        return (
            torch.randn(200, 1) * torch.tensor([1.0, 1, 0])
            + 0.02 * torch.randn(200, 3)
            + side * torch.eye(3)[0]
        )

    right, wrong = (Gaussian.of(draw(side), 200, 2) for side in (0, 0.5))
    shared = Ranker([right, wrong]).share_out(torch.full((200, 2), 0.3), draw(0.5))
    assert (shared[:, 1] > 0.55).all()
    assert torch.allclose(shared.sum(1), torch.tensor(0.6))
    assert Gate(right, wrong).passes(draw(0)).min() > 0.8 > 0.2 > Gate(right, wrong).passes(draw(0.5)).max()
    assert Gate(right, right).passes(draw(0)).min() > 0.9


def test_a_crowd_in_one_image_counts_as_the_root_of_its_size(tiny_detector):
    model, picture = tiny_detector._model, np.zeros((120, 160, 3), np.uint8)
    crowd = [(16 * n, 20, 16 * n + 15, 60) for n in range(9)]
    images = list(load_dataset([(picture, crowd, ["a"] * 9), (picture, crowd[:1], ["a"])]))
    branch = model.branches[0]
    evidence = gather(
        images, lambda n: view_of(model, images[n], branch.patches), {"a": 10}, branch.proposer, seeded(0)
    )
    together, alone = evidence.positives.image.bincount().tolist()
    assert together / alone == pytest.approx(3, abs=0.15)
    assert len(evidence.examples) == 10
