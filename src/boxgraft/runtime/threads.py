"""Several images at once in one process."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Executor, Future, ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import copy_context
from itertools import islice

import torch

from boxgraft.devices import device

ON_CPU, ON_GPU = 4, 16
"""The most images in work. A GPU takes them as a batch, while the cores decode and resize others."""


@contextmanager
def side_by_side(workers: int) -> Iterator[Executor]:
    """Workers that share out PyTorch's threads. Small networks run faster an image to a core than split."""
    threads, where = torch.get_num_threads(), device()

    def take_share() -> None:
        torch.get_num_threads()  # a thread's first call would undo the setting below
        torch.set_num_threads(max(threads // workers, 1))
        if where.type == "cuda":  # a new thread starts on the first GPU
            torch.cuda.set_device(where)

    pool = ThreadPoolExecutor(workers, initializer=take_share)
    try:
        yield pool
    finally:
        pool.shutdown(cancel_futures=True)
        torch.set_num_threads(threads)  # the workers' setting had become that of every new thread


def overlapped[T, R](function: Callable[[T], R], items: Iterable[T]) -> Iterator[R]:
    """`map` without gradients, which works a few items ahead. `items` is read in the caller's thread."""
    function, items = torch.no_grad()(function), iter(items)
    # The first goes alone. It builds what the others share, and if there are no others it has every core.
    yield from map(function, islice(items, 1))
    workers = ON_GPU if device().type == "cuda" else min(torch.get_num_threads(), ON_CPU)
    if workers == 1:
        yield from map(function, items)
        return
    waiting: deque[Future[R]] = deque()
    with side_by_side(workers) as pool:
        for item in items:
            waiting.append(pool.submit(copy_context().run, function, item))
            if len(waiting) > workers:
                yield waiting.popleft().result()
        while waiting:
            yield waiting.popleft().result()
