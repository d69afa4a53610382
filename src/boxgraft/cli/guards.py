"""Checks on output paths, made before the long work that would be lost."""

import os
import tempfile
from pathlib import Path

from boxgraft.errors import BoxgraftError


def check_model_output(path: Path, *, overwrite: bool, source: str | None = None) -> None:
    """Refuse a model file that can't be written, or that would replace the model `source` or other input."""
    path = path.expanduser()  # As `Detector.save` and `load` do.
    check_writable(path)
    if path.is_dir():
        raise BoxgraftError(f"{path} is a folder: name a file, such as {path / 'model.safetensors'}")
    if overwrite or not path.exists():
        return
    if source and (model := Path(source).expanduser()).exists() and path.samefile(model):
        raise BoxgraftError(f"{path} is the model being read: choose another --out, or pass --overwrite")
    # This covers every image and label file, wherever the set keeps them.
    if path.suffix != ".safetensors":
        raise BoxgraftError(f"{path} exists and is not named as a model: choose another, or pass --overwrite")
    if _holds_other_weights(path):
        raise BoxgraftError(
            f"{path} holds another program's weights: choose another --out, or pass --overwrite"
        )


def _holds_other_weights(path: Path) -> bool:
    """Such as a host's or a backbone's, which are also called model.safetensors."""
    from safetensors import SafetensorError, safe_open

    from boxgraft.checkpoint.file import KEY

    try:
        with safe_open(path, "numpy") as file:
            return KEY not in (file.metadata() or {})
    except SafetensorError:
        return False


def check_folder(path: Path) -> None:
    """Refuse a folder that can't be made or written in."""
    if path.is_file():
        raise BoxgraftError(f"{path} is a file, and a folder is needed")
    check_writable(path)


def check_writable(path: Path) -> None:
    """Refuse a file or folder that can't be made. The check itself leaves nothing behind."""
    real = Path(os.path.realpath(path))
    if real.exists() and not (real.is_file() or real.is_dir()):
        raise BoxgraftError(f"can't write {path}: it is neither a regular file nor a folder")
    folder = real if real.is_dir() else next(parent for parent in real.parents if parent.exists())
    try:
        tempfile.TemporaryFile(dir=folder).close()
    except OSError as error:
        raise BoxgraftError(f"can't write {path}: {folder}: {error.strerror}") from error
