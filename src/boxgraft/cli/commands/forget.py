from typing import Annotated

from cyclopts import Parameter

from boxgraft.cli import options
from boxgraft.cli.loading import model_output, read_model, write_model
from boxgraft.text import some


def forget(
    model: options.Model,
    /,
    *names: Annotated[str, Parameter(required=True)],
    out: options.Out,
    overwrite: options.Overwrite = False,
) -> None:
    """Remove taught classes from a model, or hide base classes.

    Parameters
    ----------
    names
        The classes to forget.
    """
    target, detector = model_output(out, overwrite, keep=False), read_model(model)
    rest = detector.forget(*names)
    if not overwrite and target.descends(detector):
        target.refuse(f"holds {some(names)}, which would be lost")
    write_model(rest, target)
