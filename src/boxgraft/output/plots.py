"""Plots, without pyplot, so that no window opens and a caller's own figures stay as they are."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np

from boxgraft.errors import BoxgraftError
from boxgraft.files import Derived

FORMATS = ("png", "svg", "pdf")


def plot_output(path: Path, overwrite: bool) -> Derived:
    """Make it before the work, so that a refusal or a missing library costs none."""
    if not (find_spec("matplotlib") and find_spec("sklearn")):
        raise BoxgraftError(
            "plots need matplotlib and scikit-learn: pip install '.[plots]' in boxgraft's folder"
        )
    if (format := path.suffix[1:].lower()) not in FORMATS:
        raise BoxgraftError(f"a plot is written to a file whose name ends in .png, .svg, .pdf, not {path}")
    return Derived(path, format, overwrite=overwrite)


def forging_outputs(folder: Path, overwrite: bool, *, with_features: bool) -> list[Derived]:
    names = ["training.png", "features.png"] if with_features else ["training.png"]
    return [plot_output(folder / name, overwrite) for name in names]


@contextmanager
def figure(out: Derived, width: float = 7, height: float = 4.2) -> Iterator[Any]:
    """Axes to draw on, saved when the block ends. A `$` in a name stays a `$`."""
    import matplotlib
    from matplotlib.figure import Figure

    style: Any = {"text.parse_math": False, "axes.spines.top": False, "font.size": 9, "legend.frameon": False}
    with matplotlib.rc_context(style):
        sheet = Figure((width, height), dpi=120, layout="constrained")
        yield sheet.subplots()
        with out.writing() as scratch:
            sheet.savefig(scratch, format=out.format)


def plot_generator_training(history: np.ndarray, real_variance: float, out: Derived) -> None:
    """`history` has rows of a step, the mean and the lowest class probability, and the variance."""
    steps, mean, lowest, variance = history.T
    with figure(out) as axes:
        axes.plot(steps, mean, color="black", label="mean class probability")
        axes.plot(steps, lowest, color="tab:green", label="lowest class probability")
        axes.set(xlabel="step", ylabel="probability", ylim=(0, 1.02), title="Forged features during training")
        right = axes.twinx()
        right.plot(steps, variance, color="tab:orange", label="variance of forged features")
        right.axhline(real_variance, color="tab:orange", linestyle=":", label="variance of real features")
        right.set(ylabel="variance within a class", ylim=(0, 1.1 * max(variance.max(), real_variance, 1e-12)))
        axes.figure.legend(loc="outside lower center", ncols=2)


def plot_embedding(features: np.ndarray, names: Sequence[str], forged: np.ndarray, out: Derived) -> None:
    """A t-SNE of features, coloured by name, with those that `forged` marks as crosses."""
    from sklearn.manifold import TSNE

    points = TSNE(perplexity=min(30, (len(features) - 1) / 3), random_state=0).fit_transform(features)
    with figure(out, 7, 5.2) as axes:
        axes.spines[:].set_visible(False)
        handles, labels = [], list(dict.fromkeys(names))
        for number, name in enumerate(labels):
            own, colour = np.array(names) == name, f"C{number}"
            handles.append(
                axes.scatter(*points[own & ~forged].T, s=16, color=colour, alpha=0.6, linewidths=0)
            )
            axes.scatter(*points[own & forged].T, s=18, color=colour, marker="x", linewidths=0.9)
        axes.set(xticks=[], yticks=[], title="Pooled RoI features (t-SNE): dots are real, crosses forged")
        axes.figure.legend(handles, labels, loc="outside right center")
