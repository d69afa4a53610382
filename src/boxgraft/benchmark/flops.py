"""Counting floating-point operations by PyTorch's formulas, in every thread.

PyTorch's own counter sees only the thread that entered it, and misses attention on a CPU.
"""

import sys
import threading
from collections.abc import Callable
from typing import Any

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


class FlopCounter:
    """Counts in the thread that enters it, and in every thread that starts meanwhile."""

    def __init__(self) -> None:
        self._modes = [_Counting()]

    @property
    def total(self) -> int:
        return sum(mode.total for mode in self._modes)

    def __enter__(self) -> "FlopCounter":
        threading.setprofile(self._join)
        self._modes[0].__enter__()
        return self

    def __exit__(self, *error: Any) -> None:
        self._modes[0].__exit__(*error)
        threading.setprofile(None)

    def _join(self, *event: object) -> None:
        """The first call in a new thread. Its mode ends with it."""
        sys.setprofile(None)
        self._modes.append(_Counting().__enter__())


class _Counting(TorchDispatchMode):
    total = 0

    def __torch_dispatch__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs, formula = kwargs or {}, FORMULAS.get(func.overloadpacket)
        if formula is None:  # in inference mode, `linear` and the like arrive whole
            with self:
                if (result := func.decompose(*args, **kwargs)) is not NotImplemented:
                    return result
        result = func(*args, **kwargs)
        if formula:
            self.total += formula(*args, **kwargs, out_val=result)
        return result
