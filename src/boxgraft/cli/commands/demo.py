from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from boxgraft.cli import options
from boxgraft.cli.loading import read_model
from boxgraft.cli.terminal import say, say_table, tell
from boxgraft.files import check_folder


def demo(
    *,
    out: Annotated[Path, Parameter(metavar="DIR")] = Path("boxgraft-demo"),
    overwrite: options.Overwrite = False,
) -> None:
    """Teach two classes on sample photos, and write pictures to look at.

    Parameters
    ----------
    out
        The folder for the pictures and the taught model.
    """
    from boxgraft.demo import MODEL_NAME, run_demo

    check_folder(out)
    found = run_demo(read_model("starter"), out, tell, overwrite=overwrite)
    say_table([["photo", "before", "after"], *([title, *both] for title, both in found.items())], "<<<")
    say()
    say(f"The pictures are in {out}: PHOTO-examples.png, PHOTO-before.png and PHOTO-after.png.")
    say(f"On photos of your own: boxgraft detect {out / MODEL_NAME} PHOTO... --draw DIR")
