from pathlib import Path
from typing import Annotated

from cyclopts import Parameter
from cyclopts.validators import Number

from boxgraft.cli import options
from boxgraft.cli.loading import read_data, read_model
from boxgraft.cli.terminal import say_json, show, tell
from boxgraft.defaults import THRESHOLD
from boxgraft.runtime import launch

Renamings = Annotated[
    list[str] | None,
    options.SEVERAL,
    Parameter(
        help="Map classes of the data to the model's. `coco-voc` maps those two sets' synonyms, either way.",
        metavar="THEIRS=OURS...",
    ),
]


def evaluate(
    model: options.Model,
    data: options.Data,
    /,
    *,
    threshold: Annotated[float, Parameter(validator=Number(gte=0, lte=1), metavar="T")] = THRESHOLD,
    report: Annotated[Path | None, Parameter(metavar="FILE")] = None,
    names: Renamings = None,
    json: options.Json = False,
    split: options.TestSplit = None,
    format: options.Format = None,
    overwrite: options.Overwrite = False,
) -> None:
    """Measure a model on labelled images: precision, recall, F1 and AP, overall and by class.

    Parameters
    ----------
    threshold
        The least score of the detections that precision, recall and F1 count.
    report
        Also write an HTML page, with curves, a confusion matrix and pictures of the worst mistakes.
    """
    if report:
        from boxgraft.evaluation.page.document import page_output

        page_output(report, overwrite)  # its refusal comes before the work
    dataset, detector = read_data(data, split, format, scored=True), read_model(model)
    result = detector.evaluate(dataset, names=read_names(names, detector.classes), threshold=threshold)
    if launch.rank():
        return
    if json:
        say_json(result.to_dict())
    else:
        show(str(result))
    if report:
        result.save_report(report, f"{Path(model).name} on {data.resolve().name}", overwrite=overwrite)
        tell(f"Wrote {report}.")


def read_names(words: list[str] | None, classes: list[str]) -> dict[str, str]:
    """Each word is a pair, or the title of a list of synonyms."""
    from boxgraft.evaluation import synonyms

    names: dict[str, str] = {}
    for theirs, equals, ours in (word.partition("=") for word in words or ()):
        names |= {theirs: ours} if equals else synonyms(theirs, classes)
    return names
