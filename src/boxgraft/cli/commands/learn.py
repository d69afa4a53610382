from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from cyclopts import Parameter

from boxgraft.cli import options
from boxgraft.cli.loading import model_output, read_data, read_model, read_settings, write_model
from boxgraft.cli.terminal import say, say_table
from boxgraft.errors import BoxgraftError

if TYPE_CHECKING:
    from boxgraft import Dataset, LessonReport


def learn(
    data: Path | None = None,
    /,
    *,
    out: options.Out,
    base: Annotated[str, Parameter(metavar="MODEL")] = "starter",
    host: Annotated[str | None, Parameter(metavar="HOST")] = None,
    classes: options.Names = None,
    shots: Annotated[int | None, options.POSITIVE, Parameter(metavar="K")] = None,
    seed: options.Seed = 0,
    effort: options.Effort = "auto",
    method: options.Method = "graft",
    steps: options.Steps = None,
    wrong: options.OtherData = None,
    preset: options.Preset = None,
    set: options.Settings = None,
    base_data: options.OtherData = None,
    split: options.Split = None,
    format: options.Format = None,
    overwrite: options.Overwrite = False,
) -> None:
    """Add classes to a model, or refine them, from a few boxes.

    Parameters
    ----------
    data
        A folder of labelled images, a label file or a zip.
    base
        The model to teach: a file, `starter`, or a host such as `hf:facebook/detr-resnet-50`.
    host
        Put the base's taught classes on this host. DATA may then be left out.
    classes
        The classes to learn. By default, all in DATA but the base classes that the model finds already.
    shots
        Draw this many boxes of each class, in place of using them all.
    effort
        `quick` takes seconds. `auto` then adapts the backbone for a few minutes, if the result was poor.
        `thorough` adapts it for much longer. Ctrl+C while adapting keeps the best model so far.
    steps
        Steps of tuning. By default, as many as the examples need.
    wrong
        Labelled images whose boxes are not what their names say. DATA may then be left out.
    base_data
        Labelled images of the base classes, for the papers' variants that use some.
    """
    if data is None and wrong is None and host is None:
        raise BoxgraftError("nothing to learn from: give DATA, --wrong DATA, or both")
    examples = None if data is None else read_data(data, split, format)
    mistakes = None if wrong is None else read_data(wrong, None if data else split, format)
    target, detector = model_output(out, overwrite), read_model(base, host)
    target.expect(detector, _drawn(examples, classes, shots, seed))
    if examples is None and mistakes is None:
        write_model(detector, target)
        return
    taught = detector.learn(
        examples,
        classes,
        shots=shots,
        seed=seed,
        effort=effort,
        method=method,
        steps=steps,
        wrong=mistakes,
        preset=preset,
        settings=read_settings(set),
        base_data=None if base_data is None else read_data(base_data, None, format),
    )
    if write_model(taught, target):
        _say_report(taught.report)


def _drawn(data: Dataset | None, classes: list[str] | None, shots: int | None, seed: int) -> Dataset | None:
    from boxgraft.data import sample_shots

    return sample_shots(data, classes or data.classes, shots, seed) if data and shots else data


def _say_report(report: LessonReport) -> None:
    rows = [
        [
            row.name,
            str(row.boxes),
            "-" if row.held_out is None else f"{row.held_out:.0%}",
            "-" if row.f1 is None else f"{row.f1:.0f}",
            row.confused_with or "-",
            row.advice,
        ]
        for row in report.classes
    ]
    if rows:
        say_table([["class", "boxes", "held-out found", "F1", "confused with", "advice"], *rows], "<>>><<")
    if report.f1 is not None:
        say(f"F1 on held-out examples, at the default threshold: {report.f1:.0f}.")
    for note in report.notes:
        say(note)
