from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from boxgraft.cli import options
from boxgraft.cli.loading import read_model
from boxgraft.cli.terminal import tell
from boxgraft.files import Derived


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
    Derived(out, "onnx", overwrite=overwrite)  # its refusal comes before the model is read
    detector = read_model(model)
    detector.export(out, overwrite=overwrite)
    tell(f"Wrote {out}. Classes: {len(detector.classes)}.")
