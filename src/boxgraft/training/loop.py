"""The one training loop."""

import io
import math
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import lru_cache

import torch
from torch import Tensor, nn
from torch.optim import Optimizer

from boxgraft.devices import device
from boxgraft.errors import BoxgraftError
from boxgraft.progress import track
from boxgraft.runtime import cache, launch
from boxgraft.runtime.threads import side_by_side
from boxgraft.training.schedule import Schedule

CHECKPOINT_SECONDS = 30

Loss = Callable[[int, torch.Generator], Tensor]
"""A sample's number in the whole run, and a random source, to its loss. It is called from several threads."""
GradientHook = Callable[[int, dict[str, Tensor]], object]
"""Gets a step's number and its gradients by name, which it may replace before they are applied."""


def seeded(*numbers: object) -> torch.Generator:
    """A random source that depends on `numbers` alone."""
    return torch.Generator().manual_seed(int(cache.key(*numbers)[:15], 16))


def shuffled(length: int, *seed: object) -> Callable[[int], int]:
    """From a sample's number to one of `length` items. Each epoch takes them all, in an order of its own."""

    @lru_cache(maxsize=2)
    def order(epoch: int) -> list[int]:
        return torch.randperm(length, generator=seeded(*seed, epoch)).tolist()

    return lambda sample: order(sample // length)[sample % length]


def trained(module: nn.Module) -> dict[str, nn.Parameter]:
    """The weights that training moves."""
    return {name: weight for name, weight in module.named_parameters() if weight.requires_grad}


def optimise(
    module: nn.Module,
    loss: Loss,
    schedule: Schedule,
    *,
    seed: int,
    title: str,
    run: str | None = None,
    rate_factor: Callable[[str], float] = lambda name: 1,
    on_gradients: GradientHook = lambda step, gradients: None,
) -> None:
    """Train `module` in place. `rate_factor` gives a weight's share of the rate; 0 freezes it.

    With `run`, a cache key of all that the result depends on, the state is saved now and then, and
    the same call goes on from there. Each sample is seeded by its number, so the result is the same,
    and it is the same for any number of workers.
    """
    frozen = [weight for name, weight in trained(module).items() if rate_factor(name) == 0]
    threads = torch.get_num_threads()
    # With a GPU, one worker prepares a sample while the other's runs.
    workers = min(schedule.batch, 2 if device().type == "cuda" else threads)
    with _held(frozen), side_by_side(workers) as pool:
        torch.set_num_threads(max(threads // workers, 1))  # or its helpers spin on the workers' cores
        named = trained(module)
        weights = list(named.values())

        def gradients(sample: int) -> tuple[Tensor, ...]:
            share = loss(sample, seeded(seed, sample, schedule.steps)) / schedule.batch
            return torch.autograd.grad(share, weights, materialize_grads=True)

        optimisers = schedule.optimisers(named, rate_factor, pool)
        done = _restore(run, module, optimisers) if run else 0
        saved = time.monotonic()
        for step in track(range(done, schedule.steps), title):
            samples = launch.share(range(step * schedule.batch, (step + 1) * schedule.batch))
            total = [torch.zeros_like(weight) for weight in weights]
            for parts in pool.map(gradients, samples):
                torch._foreach_add_(total, parts)
            by_name = dict(zip(named, launch.summed(total), strict=True))
            on_gradients(step, by_name)
            for name, weight in named.items():  # a fused optimiser needs each laid out as its weight is
                alike = by_name[name].stride() == weight.stride()
                weight.grad = by_name[name] if alike else torch.empty_like(weight).copy_(by_name[name])
            if not nn.utils.clip_grad_norm_(weights, schedule.clip or math.inf, foreach=True).isfinite():
                raise BoxgraftError(f"training diverged at step {step + 1}; try another seed or a lower rate")
            for optimiser in optimisers:
                group = optimiser.param_groups[0]
                group["lr"] = group["rate_factor"] * schedule.rate_at(step)
                optimiser.step()
            module.zero_grad()
            due = time.monotonic() - saved > CHECKPOINT_SECONDS or step + 1 == schedule.steps
            if run and due and launch.rank() == 0:
                buffer = io.BytesIO()
                torch.save((step + 1, module.state_dict(), [one.state_dict() for one in optimisers]), buffer)
                cache.write(run, buffer.getvalue())
                saved = time.monotonic()


@contextmanager
def _held(weights: list[nn.Parameter]) -> Iterator[None]:
    """No gradient is computed for these, nor for what only they need."""
    try:
        for weight in weights:
            weight.requires_grad_(False)
        yield
    finally:
        for weight in weights:
            weight.requires_grad_(True)


def _restore(run: str, module: nn.Module, optimisers: list[Optimizer]) -> int:
    stored = launch.gathered(cache.read(run) if launch.rank() == 0 else None)[0]
    if stored is None:
        return 0
    done, weights, moments = torch.load(io.BytesIO(stored), map_location="cpu", weights_only=True)
    module.load_state_dict(weights)
    for optimiser, state in zip(optimisers, moments, strict=True):
        optimiser.load_state_dict(state)
    return int(done)
