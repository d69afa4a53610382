from typing import Annotated

from cyclopts import Parameter

from boxgraft.cli import options
from boxgraft.cli.guards import check_model_output
from boxgraft.cli.loading import read_model, write_model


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
    write_model(read_model(model).forget(*names), out)
