import pytest
import torch

from boxgraft.heads.proposer import Proposer
from boxgraft.training.proposer_loss import proposer_loss
from boxgraft.training.scenes import SIDE, Scene, covered


def scene(rows, columns, box, background=0.0):
    boxes = torch.tensor([box], dtype=torch.float32)
    raw = covered(boxes, rows, columns).view(rows, columns, 1).float().expand(-1, -1, 48)
    return Scene(raw, boxes, torch.ones(1), torch.zeros(0, 4), torch.full((rows, columns), background))


@pytest.mark.parametrize("size", [(24, 32), (100, 70)])
def test_boxes_follow_the_map_through_augmentation(size):
    checked = 0
    for seed in range(40):
        view = scene(*size, (4, 6, 12, 18)).augmented(torch.Generator().manual_seed(seed))
        assert max(view.raw.shape[:2]) <= SIDE
        if len(view.boxes):
            checked += 1
            rows, columns = (view.raw.amax(2) > 0.5).nonzero().T
            bounds = torch.stack([columns.min(), rows.min(), columns.max() + 1, rows.max() + 1])
            assert (bounds - view.boxes[0]).abs().max() <= 1
    assert checked > 30


@pytest.mark.parametrize(("background", "trained"), [(0.0, False), (1.0, True)])
def test_unboxed_ground_is_trained_as_background_only_where_vouched_for(background, trained):
    torch.manual_seed(0)
    proposer, guesses = Proposer(16), []
    proposer.guess.register_forward_hook(lambda _, __, output: guesses.append(output))
    loss = proposer_loss(proposer, scene(20, 20, (1, 1, 6, 6), background), torch.Generator())
    [gradient] = torch.autograd.grad(loss, guesses)
    assert gradient[:6, :6].any()
    assert bool(gradient[8:, 8:].any()) == trained
