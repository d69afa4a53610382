import torch
from torch.nn import functional as F

from boxgraft.training.reservoir import Reservoir
from boxgraft.training.rows import fit_rows


def test_fitted_rows_minimise_the_cross_entropy_of_the_whole_softmax():
    torch.manual_seed(0)
    labels = torch.randint(0, 3, (300,))  # background, then two classes
    features, weights = F.normalize(torch.randn(300, 6) + 2 * torch.eye(6)[labels], dim=1), torch.rand(300)
    rows = fit_rows(features, labels - 1, weights, l2=1e-2).requires_grad_()

    logits = F.pad(F.linear(features, rows[:, :-1], rows[:, -1]), (1, 0))
    loss = F.cross_entropy(logits, labels, reduction="none") @ weights / weights.sum()
    (loss + 1e-2 / 2 * rows[:, :-1].square().sum()).backward()
    assert rows.grad.abs().max() < 1e-3


def test_the_reservoir_is_bounded_even_and_keeps_rare_labels():
    reservoir = Reservoir(100, torch.Generator().manual_seed(0))
    reservoir.add(torch.zeros(1, 1), torch.tensor([7]))
    for batch in range(200):
        reservoir.add(torch.full((50, 1), float(batch)), torch.zeros(50, dtype=torch.long))
        assert sum(len(labels) for _, labels, _ in reservoir.batches) <= 130
    features, labels = reservoir.sample()
    assert 7 in labels
    assert 80 < features.mean() < 120
