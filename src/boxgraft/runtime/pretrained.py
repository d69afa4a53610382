"""Fetching and loading models of Transformers."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import torch

from boxgraft.devices import device
from boxgraft.errors import BoxgraftError
from boxgraft.runtime.weights import hub
from boxgraft.text import some


def download(name: str, revision: str | None, patterns: list[str]) -> Path:
    try:
        return Path(hub().snapshot_download(name, revision=revision, allow_patterns=patterns))
    except Exception as error:  # each HTTP library under the hub's client has its own
        raise BoxgraftError(
            f"{name} is no folder, and can't be fetched from the Hugging Face hub ({type(error).__name__})"
        ) from error


def loaded(kind: Any, folder: Path, config: Any) -> Any:
    """The whole model on the device, with no code but Transformers' own. Anything less is a `ValueError`."""
    # A config can also ask for code from the hub as a kernel: a quantizer's, or attention's.
    if getattr(config, "quantization_config", None):
        raise ValueError("it is quantized, which may fetch code")
    with quietly():
        model, report = kind.from_pretrained(
            folder,
            config=config,
            trust_remote_code=False,
            attn_implementation=None,
            experts_implementation=None,
            dtype=torch.float32,
            output_loading_info=True,
        )
    if missing := report["missing_keys"]:  # Transformers fills these with random numbers
        raise ValueError(f"its weights lack {some(sorted(missing), 2)}")
    return model.to(device())


@contextmanager
def quietly() -> Iterator[None]:
    """Without the bar and the table of unused weights that loading prints."""
    from transformers.utils import logging

    level, bars = logging.get_verbosity(), logging.is_progress_bar_enabled()
    logging.set_verbosity_error()
    logging.disable_progress_bar()
    try:
        yield
    finally:
        logging.set_verbosity(level)
        if bars:
            logging.enable_progress_bar()
