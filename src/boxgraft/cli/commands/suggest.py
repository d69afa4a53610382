from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from boxgraft.cli import options
from boxgraft.cli.commands.detect import SOME_SKIPPED
from boxgraft.cli.loading import read_data, read_model
from boxgraft.cli.terminal import complain, say_json, say_table
from boxgraft.errors import BoxgraftError


def suggest(
    model: options.Model,
    /,
    *photos: Annotated[Path, Parameter(name="PHOTOS", required=True)],
    count: Annotated[int, options.POSITIVE, Parameter(metavar="N")] = 10,
    labelled: options.OtherData = None,
    json: options.Json = False,
) -> int:
    """List the photos most worth labelling next, best first, each with its reason.

    A file that can't be read is reported and skipped, and the exit status is then 3.

    Parameters
    ----------
    photos
        Unlabelled photos, and folders of them.
    count
        How many to list.
    labelled
        The set that you have labelled so far. Its photos are left out, and those like them count for less.
    """
    from boxgraft.detector import suggesting

    skipped = []

    def skip(error: BoxgraftError) -> None:
        skipped.append(error)
        complain(str(error))

    known = None if labelled is None else read_data(labelled, None, None)
    reasons = suggesting.suggest(read_model(model), photos, count, known, skip).reasons
    if json:
        for path, reason in reasons.items():
            say_json({"image": str(path), "reason": reason})
    else:
        say_table([[str(path), reason] for path, reason in reasons.items()], "<<")
    return SOME_SKIPPED if skipped else 0
