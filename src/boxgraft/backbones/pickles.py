"""Reading the weights in a pickled checkpoint, without running any code that the file names."""

import pickle
from collections import OrderedDict
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor

from boxgraft.errors import BoxgraftError


def read_weights(path: Path) -> dict[str, Tensor]:
    """The floating-point tensors of a `.pkl` of numpy arrays, or of a file that `torch.save` wrote."""
    try:
        if path.suffix.lower() == ".pkl":
            with path.open("rb") as file:
                content = _Unpickler(file, encoding="latin1").load()  # Python 2 wrote the oldest
        else:
            content = torch.load(path, map_location="cpu", weights_only=True)
        weights = content.get("model", content.get("blobs", content))
        tensors = {
            str(name): one.tensor() if isinstance(one, _Array) else one for name, one in weights.items()
        }
    except OSError as error:
        raise BoxgraftError(f"can't read {path}: {error.strerror or error}") from error
    except Exception as error:  # a damaged pickle can raise anything
        raise BoxgraftError(f"{path} is damaged, or holds more than weights and plain values") from error
    return {
        name: one.detach().float()
        for name, one in tensors.items()
        if isinstance(one, Tensor) and one.is_floating_point()
    }


class _Inert:
    """Stands in for an object of numpy's, and only notes what it was to be made of.

    The real constructors are not safe to hand to a pickle, as they can make objects out of raw bytes.
    """

    def __init__(self, *arguments: Any) -> None:
        self.arguments = arguments

    def __setstate__(self, state: Any) -> None:
        self.state = state


class _Array(_Inert):
    def tensor(self) -> Tensor | None:
        if hasattr(self, "state"):
            _, shape, dtype, fortran, data = self.state
            order = "F" if fortran else "C"
        else:  # protocol 5
            data, dtype, shape, order = self.arguments
        code, byte_order = dtype.arguments[0], dtype.state[1]
        if code not in ("f2", "f4", "f8"):
            return None
        values = np.frombuffer(data.encode("latin1") if isinstance(data, str) else data, byte_order + code)
        return torch.from_numpy(values.reshape(shape, order=order).astype(np.float32, order="C"))  # type: ignore[call-overload]


class _Unpickler(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> Any:
        allowed = {
            ("collections", "OrderedDict"): OrderedDict,
            ("_codecs", "encode"): lambda text, _: text,  # how protocol 2 spells bytes
            ("numpy", "_reconstruct"): _Array,
            ("numpy", "_frombuffer"): _Array,
            ("numpy", "ndarray"): _Inert,
            ("numpy", "dtype"): _Inert,
            ("numpy", "scalar"): _Inert,
        }
        return allowed[module.partition(".")[0], name]
