"""The model file: one safetensors file, with the model's parts described in its JSON metadata.

`schema` has the description. Nothing in it is executed.
"""

import json
from pathlib import Path

import msgspec
import torch
import xxhash
from safetensors import SafetensorError, safe_open
from safetensors.torch import save
from torch import Tensor

from boxgraft.checkpoint import format1, schema
from boxgraft.checkpoint.consistency import is_consistent
from boxgraft.checkpoint.decoding import Decoder
from boxgraft.checkpoint.encoding import Encoder
from boxgraft.checkpoint.schema import FORMAT
from boxgraft.errors import BoxgraftError
from boxgraft.files import Output
from boxgraft.hosts.base import HostedBase
from boxgraft.hosts.frozen import holds
from boxgraft.inference.model import Model

KEY = "boxgraft"


def write_model(model: Model, out: Output) -> None:
    path = out.path
    if isinstance(model.base, HostedBase) and holds(model.base.identity, path):
        raise BoxgraftError(f"{path} is a file of the host, which the model only names: save it elsewhere")
    encoder = Encoder()
    parts, tensors = msgspec.json.encode(encoder.model(model)), encoder.tensors
    if not _finite(tensors):  # no reader would take the file, and it may replace a sound one
        raise BoxgraftError(f"the model holds numbers that are not finite, so {path} was not written")
    header = _Header(FORMAT, _checksum(parts, tensors), msgspec.Raw(parts))
    with out.writing() as scratch:
        scratch.write_bytes(save(tensors, {KEY: msgspec.json.encode(header).decode()}))


class _Version(msgspec.Struct):
    """All that every format is sure to share."""

    format: int


class _Header(_Version):
    checksum: str
    model: msgspec.Raw


def read_model(path: Path) -> Model:
    if not path.is_file():
        raise BoxgraftError(f"there is no model file at {path}")
    try:
        with safe_open(path, "pt") as file:
            header = _header(path, file.metadata() or {})
            tensors = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
    except OSError as error:
        raise BoxgraftError(f"can't read {path}: {error}") from error
    except SafetensorError as error:
        raise BoxgraftError(f"{path} is cut short, or is not a safetensors file ({error})") from error

    try:
        if _checksum(bytes(header.model), tensors) != header.checksum:
            raise ValueError("its checksum is wrong")
        # Copies, since the file may be replaced.
        tensors = {name: tensor.to(torch.float32, copy=True) for name, tensor in tensors.items()}
        described = msgspec.json.decode(header.model)
        if header.format == 1:
            described = format1.migrated(described, tensors)
        model = Decoder(tensors).model(msgspec.convert(described, schema.Model))
        if not (_finite(tensors) and is_consistent(model)):
            raise ValueError("its parts don't fit together")
        return model
    except (ValueError, LookupError, TypeError, AttributeError, RuntimeError) as error:
        raise BoxgraftError(f"{path} is damaged: {str(error).splitlines()[0]}") from error


def _finite(tensors: dict[str, Tensor]) -> bool:
    return all(tensor.isfinite().all() for tensor in tensors.values())


def _header(path: Path, metadata: dict[str, str]) -> _Header:
    if KEY not in metadata:
        raise BoxgraftError(f"{path} is a safetensors file, but not a boxgraft model")
    try:
        if (version := msgspec.json.decode(metadata[KEY], type=_Version).format) > FORMAT:
            raise BoxgraftError(f"{path} has format {version}, newer than {FORMAT}: upgrade boxgraft")
        return msgspec.json.decode(metadata[KEY], type=_Header)
    except (msgspec.DecodeError, RecursionError) as error:
        raise BoxgraftError(f"{path} is damaged: {error}") from error


def _checksum(parts: bytes, tensors: dict[str, Tensor]) -> str:
    digest = xxhash.xxh3_128(parts)
    for name, tensor in sorted(tensors.items()):
        digest.update(json.dumps([name, str(tensor.dtype), list(tensor.shape)]).encode())
        digest.update(tensor.flatten().view(torch.uint8).numpy().tobytes())
    return digest.hexdigest()
