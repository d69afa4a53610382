import pytest
import torch

from boxgraft.defaults import THRESHOLD
from boxgraft.inference import merging
from boxgraft.inference.merging import merge
from boxgraft.structures import ops


def merged(*rows):
    table = torch.tensor(rows)
    index, scores = merge(table[:, :4], table[:, 4], table[:, 5].long())
    return dict(zip(index.tolist(), scores.tolist(), strict=True))


def test_duplicates_go_and_the_best_comes_first():
    kept = merged((0, 0, 10, 10, 0.6, 0), (0, 0, 10, 11, 0.7, 0), (50, 50, 60, 60, 0.9, 0))
    assert list(kept) == [2, 1]


def test_a_part_is_lowered_only_inside_its_own_class():
    kept = merged((0, 0, 100, 100, 1.0, 0), (10, 10, 30, 30, 0.9, 0), (60, 60, 80, 80, 0.9, 1))
    assert kept == pytest.approx({0: 1.0, 1: 0.9 * merging.PART_SHARE, 2: 0.9})


def test_an_object_that_two_classes_claim_shows_one_label():
    kept = merged((0, 0, 100, 100, 0.98, 0), (0, 0, 100, 95, 0.99, 1))
    assert kept[1] == pytest.approx(0.99)
    assert 0 < kept[0] <= merging.RUNNER_UP < THRESHOLD


def test_nothing_in_gives_nothing_out():
    index, scores = merge(torch.zeros(0, 4), torch.zeros(0), torch.zeros(0, dtype=torch.long))
    assert index.shape == scores.shape == (0,)


def test_overlaps_on_paper():
    a, b = torch.tensor([0.0, 0, 4, 2]), torch.tensor([2.0, 0, 10, 2])
    assert ops.iou(a, b) == pytest.approx(4 / 20)
    assert ops.share_inside(a, b) == pytest.approx(4 / 8)
