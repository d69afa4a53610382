"""The one training loop."""

import io
import math
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Executor, ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from functools import reduce

import torch
from torch import Tensor, nn
from torch.optim import AdamW, Optimizer

from boxgraft.errors import BoxgraftError
from boxgraft.progress import track
from boxgraft.runtime import cache
from boxgraft.training import muon

CHECKPOINT_SECONDS = 30

Loss = Callable[[int, torch.Generator], Tensor]
"""A sample's number in the whole run, and a random source, to its loss. It is called from several threads."""


@dataclass(frozen=True)
class Schedule:
    """Muon, with a linear warm-up to `rate` and a cosine decay."""

    steps: int
    rate: float
    batch: int
    weight_decay: float = 0.05
    warm_up: float = 0.05

    def optimisers(self, weights: Sequence[Tensor], pool: Executor) -> list[Optimizer]:
        return [
            muon.Muon(filter(muon.suits, weights), pool, momentum=0.9, weight_decay=self.weight_decay),
            AdamW([one for one in weights if not muon.suits(one)], weight_decay=0, fused=True),
        ]

    def rate_at(self, step: int) -> float:
        rising = (step + 1) / max(self.warm_up * self.steps, 1)
        return self.rate * min(rising, 1) * (1 + math.cos(math.pi * step / self.steps)) / 2


def seeded(*numbers: object) -> torch.Generator:
    """A random source that depends on `numbers` alone."""
    return torch.Generator().manual_seed(int(cache.key(*numbers)[:15], 16))


def optimise(
    module: nn.Module, loss: Loss, schedule: Schedule, *, seed: int, title: str, run: str | None = None
) -> None:
    """Train `module` in place.

    With `run`, a cache key of all that the result depends on, the state is saved now and then, and
    the same call goes on from there. Each sample is seeded by its number, so the result is the same.
    """
    weights = list(module.parameters())

    def gradients(sample: int) -> Sequence[Tensor]:
        share = loss(sample, seeded(seed, sample, schedule.steps)) / schedule.batch
        return torch.autograd.grad(share, weights, materialize_grads=True)

    with _side_by_side(schedule.batch) as pool:
        optimisers = schedule.optimisers(weights, pool)
        done = _restore(run, module, optimisers) if run else 0
        saved = time.monotonic()
        for step in track(range(done, schedule.steps), title):
            batch = pool.map(gradients, range(step * schedule.batch, (step + 1) * schedule.batch))
            for weight, *parts in zip(weights, *batch, strict=True):
                weight.grad = reduce(torch.add, parts).contiguous()
            if not nn.utils.clip_grad_norm_(weights, 2.0, foreach=True).isfinite():
                raise BoxgraftError(f"training diverged at step {step + 1}; try another seed")
            for optimiser in optimisers:
                optimiser.param_groups[0]["lr"] = schedule.rate_at(step)
                optimiser.step()
            module.zero_grad()
            if run and (time.monotonic() - saved > CHECKPOINT_SECONDS or step + 1 == schedule.steps):
                buffer = io.BytesIO()
                torch.save((step + 1, module.state_dict(), [one.state_dict() for one in optimisers]), buffer)
                cache.write(run, buffer.getvalue())
                saved = time.monotonic()


@contextmanager
def _side_by_side(jobs: int) -> Iterator[Executor]:
    """Workers that share out PyTorch's threads. Small networks run faster a sample to a core than split."""
    threads = torch.get_num_threads()
    workers = min(jobs, threads)

    def take_share() -> None:
        torch.get_num_threads()  # a thread's first call would undo the setting below
        torch.set_num_threads(threads // workers)

    try:
        take_share()
        with ThreadPoolExecutor(workers, initializer=take_share) as pool:
            yield pool
    finally:
        torch.set_num_threads(threads)


def _restore(run: str, module: nn.Module, optimisers: list[Optimizer]) -> int:
    if (stored := cache.read(run)) is None:
        return 0
    done, weights, moments = torch.load(io.BytesIO(stored), map_location="cpu", weights_only=True)
    module.load_state_dict(weights)
    for optimiser, state in zip(optimisers, moments, strict=True):
        optimiser.load_state_dict(state)
    return int(done)
