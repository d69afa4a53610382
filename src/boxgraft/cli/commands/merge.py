from functools import reduce
from typing import Annotated

from cyclopts import Parameter

from boxgraft.cli import options
from boxgraft.cli.loading import model_output, read_model, write_model


def merge(
    model: options.Model,
    /,
    *others: Annotated[str, Parameter(name="OTHER", required=True)],
    out: options.Out,
    overwrite: options.Overwrite = False,
) -> None:
    """Join models that were taught from one base. A name that is in several is one class.

    Parameters
    ----------
    others
        The models whose taught classes are added.
    """
    target = model_output(out, overwrite, keep=False)
    write_model(reduce(lambda ours, theirs: ours.merge(theirs), map(read_model, [model, *others])), target)
