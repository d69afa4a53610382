import pytest
import torch
from torch import nn

from boxgraft.errors import BoxgraftError
from boxgraft.training import loop
from boxgraft.training.loop import optimise
from boxgraft.training.muon import orthogonalise
from boxgraft.training.schedule import Schedule


def run(name=None, stop_at=None, scale=1.0):
    torch.manual_seed(0)
    module, steps = nn.Linear(16, 16), []

    def loss(step, generator):
        if step == stop_at:
            raise KeyboardInterrupt
        steps.append(step)
        x = torch.randn(32, 16, generator=generator)
        return scale * (module(x) - x).square().mean()

    optimise(module, loss, Schedule(100, 0.05, 1, weight_decay=0), seed=0, title="", run=name)
    return module.weight.detach(), steps


def test_it_learns():
    assert torch.allclose(run()[0], torch.eye(16), atol=0.1)


def test_an_interrupted_run_resumes_to_the_same_weights(monkeypatch):
    monkeypatch.setattr(loop, "CHECKPOINT_SECONDS", -1)
    with pytest.raises(KeyboardInterrupt):
        run("interrupted", stop_at=40)
    weights, steps = run("interrupted")
    assert steps == list(range(40, 100))
    assert torch.equal(weights, run()[0])


def test_a_nan_never_reaches_the_weights():
    with pytest.raises(BoxgraftError, match="diverged"):
        run(scale=float("nan"))


@pytest.mark.parametrize("shape", [(16, 200), (200, 16)])
def test_muon_keeps_directions_and_evens_their_lengths(shape):
    torch.manual_seed(0)
    matrix = torch.randn(shape) * torch.linspace(0.2, 3, shape[1])
    left, _, right = torch.linalg.svd(matrix, full_matrices=False)
    inner = left.T @ orthogonalise(matrix[None])[0] @ right.T
    assert torch.allclose(inner, torch.eye(16), atol=0.35)
    assert torch.allclose(inner, inner.diag().diag(), atol=1e-2)
