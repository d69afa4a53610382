import torch

from boxgraft.heads.proposer import Dense, patch_centres
from boxgraft.structures import ops


def test_a_crowd_of_confident_guesses_is_not_cut_off():
    boxes = ops.around(patch_centres(30, 30), torch.ones(2))
    logits = torch.where(torch.arange(900) < 500, 2.0, -2.0)
    dense = Dense(boxes, logits, torch.zeros(30, 30, 1))
    assert sorted(dense.best(10, crowds=True).tolist()) == list(range(500))
    assert len(dense.best(600, crowds=True)) == 600
