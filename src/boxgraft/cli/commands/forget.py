from typing import Annotated

from cyclopts import Parameter

from boxgraft.cli import options
from boxgraft.cli.guards import check_model_output
from boxgraft.cli.loading import read_model
from boxgraft.cli.terminal import tell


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
    check_model_output(out, overwrite=overwrite, source=model)
    detector = read_model(model).forget(*names)
    detector.save(out)
    tell(f"Wrote {out}. Classes: {len(detector.classes)}.")
