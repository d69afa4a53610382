"""Several workers under torchrun, through accelerate. Run plainly, a process is the only worker."""

import atexit
import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cache
from itertools import islice
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from accelerate import PartialState
    from torch import Tensor


@cache
def _state() -> PartialState | None:
    if int(os.environ.get("WORLD_SIZE") or 1) == 1:
        return None
    from accelerate import PartialState

    from boxgraft.devices import device

    state = PartialState(cpu=device().type == "cpu")
    atexit.register(state.destroy_process_group)
    return state


def rank() -> int:
    """This worker's number. Worker 0 is the one that writes results."""
    return state.process_index if (state := _state()) else 0


def workers() -> int:
    return state.num_processes if (state := _state()) else 1


def share[T](items: Sequence[T]) -> Sequence[T]:
    """This worker's part of `items`, which every worker holds."""
    return items[rank() :: workers()]


def gathered[T](value: T) -> list[T]:
    """Every worker's `value`, by rank."""
    if not _state():
        return [value]
    from accelerate.utils import gather_object

    return list(gather_object([value]))


def sharded[T, R](
    function: Callable[[T], R], items: Iterable[T], mapper: Callable[..., Iterator[Any]]
) -> Iterator[tuple[T, R]]:
    """Every item with its result, in order, on every worker. Each computes its share, through `mapper`."""
    remaining = iter(items)
    rounds = iter(lambda: list(islice(remaining, workers())), [])
    for group, own in mapper(lambda group: (group, list(map(function, share(group)))), rounds):
        yield from zip(group, (result for part in gathered(own) for result in part), strict=True)


def summed(tensors: list[Tensor]) -> list[Tensor]:
    """Each tensor added up over the workers, in one exchange."""
    if not (state := _state()):
        return tensors
    import torch
    from accelerate.utils import reduce

    total = reduce(torch.cat([one.flatten() for one in tensors]).to(state.device), "sum")
    parts = total.split([one.numel() for one in tensors])
    return [part.view(one.shape).to(one.device) for part, one in zip(parts, tensors, strict=True)]
