import pytest
import torch

from boxgraft.inference.settling import settle


def claim(score, label, left=0.0):
    return torch.tensor([[left, 0, left + 10, 10]]), torch.tensor([score]), torch.tensor([label])


@pytest.mark.parametrize(
    ("host", "graft", "convinced", "fates"),
    [
        (claim(0.99, 0), claim(0.6, 1), True, ("pressed", "kept")),
        (claim(0.6, 0), claim(0.9, 1), False, ("kept", "pressed")),
        (claim(0.99, 0), claim(0.4, 1), True, ("kept", "kept")),
        (claim(0.4, 0), claim(0.6, 1), False, ("kept", "kept")),
        (claim(0.99, 0), claim(0.9, 1, left=5), True, ("kept", "kept")),
        (claim(0.99, 0), claim(0.9, 0), True, ("kept", "gone")),
        (claim(0.3, 0), claim(0.9, 0), False, ("gone", "kept")),
    ],
)
def test_who_keeps_an_object(host, graft, convinced, fates):
    scores = settle(host, graft, torch.tensor([[convinced]]), torch.tensor([[False]]))
    for (_, before, _), after, fate in zip((host, graft), scores, fates, strict=True):
        assert {"kept": after == before, "pressed": 0 < after < 0.3, "gone": after < 0}[fate]


@pytest.mark.parametrize("alike", [True, False])
def test_a_loose_pair_are_rivals_only_if_both_look_like_the_taught_class(alike):
    host, _ = settle(claim(0.99, 0), claim(0.9, 1, left=2.5), torch.tensor([[True]]), torch.tensor([[alike]]))
    assert (host < 0.3) == alike
