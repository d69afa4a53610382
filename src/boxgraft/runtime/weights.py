"""Finding a backbone's weights, on the Hugging Face hub, in a folder, or in a checkpoint of detectron2's."""

import json
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

import xxhash
from safetensors import SafetensorError, safe_open

from boxgraft.defaults import CHECKPOINTS
from boxgraft.errors import BoxgraftError
from boxgraft.runtime import cache

STRIDE = 16
"""Pixels to a cell of a ResNet's res4."""
FILES = ("config.json", "model.safetensors")
REVISIONS = {
    "timm/vit_small_patch14_dinov2.lvd142m": "4610ca143709d58a633b6397a74412c2c3842454",
    "timm/vit_small_patch14_reg4_dinov2.lvd142m": "c04b5193082a8d5b0c4856c7937384a48136c5de",
    "timm/vit_base_patch14_dinov2.lvd142m": "4685c99dabffe5affac90bd99dbffd25801ae58d",
    "facebook/sam2.1-hiera-tiny": "de431c4043854a71d8101e17995dfe596bf101a5",
}
"""The commits that are fetched, so that a change on the hub can't break the models trained on them."""


@dataclass(frozen=True)
class BackboneId:
    """What a model file says of its backbone, in place of the weights."""

    name: str
    """A hub name, a folder, or a checkpoint."""
    fingerprint: str
    """A hash of the weights. Heads trained on one backbone give nonsense on another."""
    patch: int
    """Pixels to a cell of the map that proposals come from."""
    width: int
    """Of the RoI feature."""
    family: Literal["dinov2", "defrcn"] = "dinov2"
    """The family that a network of this kind serves: the first for transformers, the second for ResNets."""

    def folder(self) -> Path:
        """Where these very weights are. For a checkpoint, that is its file."""
        folder = _locate(self.name)
        if _describe(self.name, folder) != self:
            raise BoxgraftError(f"{folder} holds other weights than the backbone this model was trained on")
        return folder


def identify(name: str) -> BackboneId:
    """The backbone of a hub name, a timm name, a folder or a checkpoint."""
    if Path(name).is_dir():
        name = str(Path(name).resolve())
    elif name.lower().endswith(CHECKPOINTS):
        name = str(Path(name).expanduser().absolute())
    elif "/" not in name:
        name = f"timm/{name}"
    return _describe(name, _locate(name))


def hub() -> Any:
    """The Hugging Face hub's client. Its sockets overflow on a timeout of weeks, meant as none."""
    import huggingface_hub
    from huggingface_hub import constants

    constants.HF_HUB_ETAG_TIMEOUT = min(constants.HF_HUB_ETAG_TIMEOUT, 86400)
    return huggingface_hub


def _locate(name: str) -> Path:
    by_hand = cache.directory() / "backbones" / re.split(r"[/\\]", name)[-1]
    for folder in (Path(name), by_hand):
        if all((folder / file).is_file() for file in FILES):
            return folder
    if name.lower().endswith(CHECKPOINTS):
        if files := [file for file in (Path(name), by_hand) if file.is_file()]:
            return files[0]
        raise BoxgraftError(f"the checkpoint is neither at {name} nor at {by_hand}")
    if not re.fullmatch(r"[\w.-]+/[\w.-]+", name):
        raise BoxgraftError(f"the backbone's {' and '.join(FILES)} are neither in {name} nor in {by_hand}")

    client, revision = hub(), REVISIONS.get(name)
    try:
        paths = [client.try_to_load_from_cache(name, file, revision=revision) for file in FILES]
        if not all(isinstance(path, str) for path in paths):
            paths = [client.hf_hub_download(name, file, revision=revision) for file in FILES]
    except Exception as error:  # the hub's client passes on the errors of whichever HTTP library it uses
        raise BoxgraftError(
            f"can't fetch the backbone {name} ({type(error).__name__}): download {' and '.join(FILES)} "
            f"from its page on the Hugging Face hub, and put them in {by_hand}"
        ) from error
    return Path(str(paths[0])).parent


def _describe(name: str, folder: Path) -> BackboneId:
    if folder.is_file():
        from boxgraft.backbones.detectron import read_detectron

        weights = read_detectron(folder)
        return BackboneId(name, weights.fingerprint, STRIDE, weights.width, "defrcn")
    try:
        config = json.loads((folder / FILES[0]).read_bytes())
        digest = xxhash.xxh3_128(repr([config["pretrained_cfg"][key] for key in ("mean", "std")]).encode())
        with safe_open(folder / FILES[1], "numpy") as file:
            for key in sorted(file.keys()):
                digest.update(file.get_tensor(key).tobytes())
            return _shaped(name, digest.hexdigest(), file)
    except (ValueError, KeyError, TypeError, SafetensorError) as error:
        raise BoxgraftError(
            f"{name} is not a whole vision transformer or ResNet in timm's format ({error})"
        ) from error


def _shaped(name: str, fingerprint: str, file: Any) -> BackboneId:
    if "layer4.0.conv1.weight" in file.keys():  # noqa: SIM118
        return BackboneId(name, fingerprint, STRIDE, file.get_slice("fc.weight").get_shape()[1], "defrcn")
    width, _, patch, _ = file.get_slice("patch_embed.proj.weight").get_shape()
    for needed in ("cls_token", "pos_embed"):
        file.get_slice(needed)
    return BackboneId(name, fingerprint, patch, width)
