import pytest
import torch
from torch.nn import functional as F

from boxgraft.heads import pooling
from boxgraft.heads.proposer import STEPS, Proposer, self_similarity, unit_tokens
from boxgraft.heads.roi_features import detail_features, roi_features


def test_pooling_is_the_area_average():
    torch.manual_seed(0)
    values = torch.randn(6, 8, 3)
    box = torch.tensor([[0.5, 1.25, 6.5, 4.25]])
    fine = values.repeat_interleave(4, 0).repeat_interleave(4, 1)[5:17, 2:26]
    assert torch.allclose(pooling.mean(values, box)[0], fine.mean((0, 1)), atol=1e-5)
    pooled = pooling.pool(values, *pooling.bin_weights(box, 3, 6, 8)).view(3, 3, 3)
    assert torch.allclose(pooled.transpose(0, 1), F.adaptive_avg_pool2d(fine.permute(2, 0, 1), 3), atol=1e-5)


@torch.no_grad()
def test_windows_on_a_large_map_change_nothing(monkeypatch):
    torch.manual_seed(0)
    tokens, proposer = unit_tokens(torch.randn(70, 90, 24)), Proposer(8)
    corners = torch.rand(40, 2) * torch.tensor([70, 50])
    boxes = torch.cat([corners, corners + 0.5 + 19 * torch.rand(40, 2)], 1)
    dense = proposer(tokens)

    def everything():
        refined = proposer.refine(tokens, dense, boxes)
        return [roi_features(tokens, boxes), detail_features(tokens, boxes), *refined]

    windowed = everything()
    monkeypatch.setattr(pooling, "SMALL_MAP", 10**6)
    for part, whole in zip(windowed, everything(), strict=True):
        assert torch.allclose(part, whole, atol=1e-3)


def test_self_similarity_is_the_cosine_to_a_neighbour():
    torch.manual_seed(0)
    tokens = unit_tokens(torch.randn(5, 7, 12))
    cosines = self_similarity(tokens).view(5, 7, 2, 3, 2, len(STEPS))  # axis, block, sign, step
    assert cosines[1, 2, 0, 2, 1, 2] == pytest.approx(float(tokens[1, 2, 2] @ tokens[1, 5, 2]), abs=1e-6)
    assert cosines[3, 2, 1, 0, 0, 1] == pytest.approx(float(tokens[3, 2, 0] @ tokens[1, 2, 0]), abs=1e-6)
