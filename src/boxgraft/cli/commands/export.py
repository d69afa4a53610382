from pathlib import Path
from typing import Annotated

from cyclopts import Parameter
from cyclopts.validators import Number

from boxgraft.cli import options
from boxgraft.cli.loading import read_model
from boxgraft.cli.terminal import tell
from boxgraft.defaults import THRESHOLD
from boxgraft.files import Derived


def export(
    model: options.Model,
    /,
    *,
    out: Annotated[Path, Parameter(metavar="FILE")],
    portable: Annotated[bool, Parameter(show_default=False)] = False,
    size: Annotated[tuple[int, int] | None, Parameter(metavar="WIDTH HEIGHT")] = None,
    threshold: Annotated[float, Parameter(validator=Number(gte=0, lte=1), metavar="T")] = THRESHOLD,
    overwrite: options.Overwrite = False,
) -> None:
    """Write a model as one ONNX file, which runs with onnxruntime and numpy alone.

    Parameters
    ----------
    out
        The .onnx file to write.
    portable
        Suit other runtimes too: the image is the only input, and all outputs are numbers.
    size
        Take images of this one size.
    threshold
        The lowest score to keep. It is fixed in a portable file, and the default of any other.
    """
    Derived(out, "onnx", overwrite=overwrite)  # its refusal comes before the model is read
    detector = read_model(model)
    detector.export(out, portable=portable, size=size, threshold=threshold, overwrite=overwrite)
    tell(f"Wrote {out}. Classes: {len(detector.classes)}.")
