from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from boxgraft.cli import options
from boxgraft.cli.guards import check_writable
from boxgraft.cli.loading import read_model
from boxgraft.cli.terminal import tell
from boxgraft.errors import BoxgraftError


def export(
    model: options.Model,
    /,
    *,
    out: Annotated[Path, Parameter(metavar="FILE")],
    overwrite: options.Overwrite = False,
) -> None:
    """Write a model as one ONNX file, which runs with onnxruntime and numpy alone.

    Parameters
    ----------
    out
        The .onnx file to write.
    """
    out = out.expanduser()
    check_writable(out)
    if out.is_dir():
        raise BoxgraftError(f"{out} is a folder: name a file, such as {out / 'model.onnx'}")
    if out.exists() and out.resolve().suffix != ".onnx" and not overwrite:
        raise BoxgraftError(f"{out} exists and is not an .onnx file: choose another, or pass --overwrite")
    detector = read_model(model)
    detector.export(out)
    tell(f"Wrote {out}. Classes: {len(detector.classes)}.")
