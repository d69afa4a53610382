"""Where networks run, and in what precision."""

from copy import deepcopy
from functools import cache, lru_cache
from typing import TypeVar

import torch
from torch import nn

Module = TypeVar("Module", bound=nn.Module)


def device() -> torch.device:
    """This process's GPU if there is one, or else the CPU."""
    return torch.device("cuda" if torch.cuda.is_available() else "cpu")


def placed(module: Module) -> Module:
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
