"""Where networks run, and in what precision."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from copy import deepcopy
from functools import cache, lru_cache

import torch
from torch import nn

_on_cpu = ContextVar("on_cpu", default=False)


def device() -> torch.device:
    """This process's GPU if there is one, or else the CPU.

    Under torchrun, asking also makes the worker's own GPU the current one. So nothing is placed on another
    worker's, whether or not the workers have met yet. accelerate picks the same one when they do.
    """
    if _on_cpu.get() or not torch.cuda.is_available():
        return torch.device("cpu")
    if (local_rank := int(os.environ.get("LOCAL_RANK") or -1)) >= 0:
        torch.cuda.set_device(local_rank % torch.cuda.device_count())
    return torch.device("cuda", torch.cuda.current_device())


@contextmanager
def on_cpu() -> Iterator[None]:
    """A block that works as if there were no GPU."""
    token = _on_cpu.set(True)
    try:
        yield
    finally:
        _on_cpu.reset(token)


def placed[Module: nn.Module](module: Module) -> Module:
    """A module that no longer trains, on the device. Models keep theirs on the CPU, so a GPU gets a copy."""
    return module if device().type == "cpu" or torch.jit.is_tracing() else _copy(module)  # type: ignore[return-value]


@lru_cache(maxsize=32)
def _copy(module: nn.Module) -> nn.Module:
    return deepcopy(module).to(device())


@cache
def has_bfloat16(kind: str) -> bool:
    """Whether this kind of device multiplies bfloat16 in hardware. Emulated, it is slower than float32."""
    if kind == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    return bool(torch.cpu.get_capabilities().get("avx512_bf16"))


def mixed_precision(where: torch.device) -> torch.autocast:
    """A block whose products run in bfloat16 where that is quicker. An exported graph stays in float32."""
    quicker = not torch.jit.is_tracing() and has_bfloat16(where.type)
    return torch.autocast(where.type, torch.bfloat16, enabled=quicker)
