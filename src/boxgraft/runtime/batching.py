"""Batches for a GPU, made of what several threads ask for at about the same time."""

import threading
from collections.abc import Callable
from dataclasses import dataclass

import torch
from torch import Tensor


@dataclass(eq=False)
class _Request:
    inputs: Tensor
    outputs: Tensor | None = None


class Batcher:
    """Stands for `run`, which takes a batch. Calls that come while it is busy go together, by shape."""

    def __init__(self, run: Callable[[Tensor], Tensor]) -> None:
        self._run, self._turn = run, threading.Lock()
        self._waiting: list[_Request] = []

    def __call__(self, inputs: Tensor) -> Tensor:
        self._waiting.append(own := _Request(inputs))
        with self._turn:
            if own.outputs is None:
                alike = [one for one in self._waiting.copy() if one.inputs.shape[1:] == inputs.shape[1:]]
                try:
                    outputs = self._run(torch.cat([one.inputs for one in alike]))
                except BaseException:
                    self._waiting.remove(own)  # the others try again in their turn
                    raise
                for one, part in zip(alike, outputs.split([len(one.inputs) for one in alike]), strict=True):
                    one.outputs = part.clone()  # or one map that is kept would keep the whole batch
                    self._waiting.remove(one)
        assert own.outputs is not None
        return own.outputs
