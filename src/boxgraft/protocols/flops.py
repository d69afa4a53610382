"""Counting floating-point operations by PyTorch's formulas, in every thread.

PyTorch's own counter sees only the thread that entered it, and misses attention on a CPU.
"""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any
from unittest import mock

import torch
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils.flop_counter import flop_registry

aten: Any = torch.ops.aten

FORMULAS: dict[Any, Callable[..., int]] = flop_registry | {
    aten._scaled_dot_product_flash_attention_for_cpu: flop_registry[aten._scaled_dot_product_flash_attention],
    aten._scaled_dot_product_flash_attention_for_cpu_backward: flop_registry[
        aten._scaled_dot_product_flash_attention_backward
    ],
    aten.addmm_: flop_registry[aten.addmm],
    aten.baddbmm_: flop_registry[aten.baddbmm],
    aten.mv: lambda matrix, *rest, **others: 2 * matrix.numel(),
    aten.addmv: lambda start, matrix, *rest, **others: 2 * matrix.numel(),
    aten.dot: lambda vector, *rest, **others: 2 * vector.numel(),
}


@contextmanager
def counting_flops() -> Iterator[list[int]]:
    """The operations of each call, in this thread and in every thread that starts meanwhile."""
    counts: list[int] = []
    run = threading.Thread.run

    def counted(thread: threading.Thread) -> None:
        # A thread must leave its mode. Else C++ frees that after `join`, and aborts if Python is exiting.
        with _Counting(counts):
            run(thread)

    with mock.patch.object(threading.Thread, "run", counted), _Counting(counts):
        yield counts


class _Counting(TorchDispatchMode):
    def __init__(self, counts: list[int]) -> None:
        super().__init__()
        self.counts = counts

    def __torch_dispatch__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs, formula = kwargs or {}, FORMULAS.get(func.overloadpacket)
        if formula is None:  # in inference mode, `linear` and the like arrive whole
            with self:
                if (result := func.decompose(*args, **kwargs)) is not NotImplemented:
                    return result
        result = func(*args, **kwargs)
        if formula:
            self.counts.append(formula(*args, **kwargs, out_val=result))
        return result
