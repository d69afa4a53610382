"""Base and novel AP from lesson to lesson."""

from collections.abc import Mapping, Sequence

import numpy as np

from boxgraft.errors import BoxgraftError
from boxgraft.files import Derived
from boxgraft.output import plots
from boxgraft.protocols.spread import Figures
from boxgraft.text import printable

MOST_NAMED = 25
"""With more lessons than this, the axis counts them."""
_FIGURES = {"ap50": "AP50", "ap": "COCO AP"}


def plot_progress(
    progress: Mapping[int, Sequence[Figures]], lessons: Sequence[str], method: str, out: Derived, figure: str
) -> None:
    """`progress` has, for each number of shots, the figures before the first of `lessons` and after each."""
    if figure not in _FIGURES:
        raise BoxgraftError(f"there is no figure {figure!r} to plot; the choice is: {', '.join(_FIGURES)}")
    with plots.figure(out) as axes:
        for number, (shots, steps) in enumerate(progress.items()):
            for group, line in {"base": "s--", "novel": "o-"}.items():
                key = f"{group}_{figure}"
                points = [
                    (step, figures[key].mean, figures[key].std or 0)
                    for step, figures in enumerate(steps)
                    if key in figures
                ]
                if points:
                    x, mean, spread = np.array(points).T
                    label = f"{group}, {shots}-shot"
                    axes.plot(x, mean, line, color=f"C{number}", markersize=4, label=label)
                    axes.fill_between(x, mean - spread, mean + spread, color=f"C{number}", alpha=0.12, lw=0)
        if 1 < len(lessons) <= MOST_NAMED:
            names = ["before", *(f"+ {printable(name)[:18]}" for name in lessons)]
            axes.set_xticks(range(len(names)), names, rotation=40, ha="right", rotation_mode="anchor")
        else:
            axes.set_xlabel("lessons")
            axes.locator_params(axis="x", integer=True)
        axes.spines["right"].set_visible(False)
        axes.grid(axis="y", alpha=0.3)
        axes.set(ylabel=_FIGURES[figure], title=f"{method}: mean ± standard deviation over seeds")
        axes.figure.legend(loc="outside right center")
