from collections.abc import Mapping, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from cyclopts import Parameter

from boxgraft.cli import options
from boxgraft.cli.loading import read_model
from boxgraft.cli.terminal import say, say_json, say_table, tell
from boxgraft.defaults import STARTERS
from boxgraft.errors import BoxgraftError
from boxgraft.files import check_folder

if TYPE_CHECKING:
    from boxgraft.data import Dataset


def info(
    source: Annotated[str, Parameter(name="MODEL|DATA")],
    /,
    *,
    json: options.Json = False,
    draw: options.Folder = None,
    split: options.Split = None,
    format: options.Format = None,
    overwrite: options.Overwrite = False,
) -> None:
    """Show what a model knows, or how a labelled set is read.

    Parameters
    ----------
    source
        A model file, `starter` or a host; or a folder of labelled images, a label file or a zip.
    draw
        Save the images of DATA with their labels drawn in this folder.
    """
    if not _is_data(source):
        if draw or split or format:
            raise BoxgraftError(
                f"--draw, --split and --format are for data, and {source} is named as a model"
            )
        (say_json if json else _say_model)(read_model(source).describe())
        return

    from boxgraft.data import load_dataset
    from boxgraft.output import draw_labels

    if draw:
        check_folder(draw)
    dataset = load_dataset(source, split, format=format)
    drawn = draw_labels(dataset, draw, overwrite=overwrite) if draw else []
    if json:
        say_json(_data_as_json(dataset))
    else:
        _say_data(dataset)
    if draw:
        tell(f"Drew the labels in {draw}. Pictures: {len(drawn)}.")


def _is_data(source: str) -> bool:
    from boxgraft.data.recognition import may_be_data
    from boxgraft.hosts.identity import names_a_host

    path = Path(source)
    if source in STARTERS or names_a_host(source) or path.suffix == ".safetensors":
        return False
    return not path.is_file() or may_be_data(path)


def _say_model(description: Mapping[str, Any]) -> None:
    from boxgraft.detector.history import taught_table

    facts = {
        key: value for key, value in description.items() if key not in ("domains", "branches", "lessons")
    }
    say_table([[_words(key), _cell(value)] for key, value in facts.items()], "<<")
    domains = [
        [str(number), str(one["patches"]), "adapted" if one["adapted"] else "frozen", _cell(one["taught"])]
        for number, one in enumerate(description.get("domains", ()), 1)
    ]
    for rows in ([["domain", "patches", "backbone", "classes"], *domains], taught_table(description)):
        if len(rows) > 1:
            say()
            say_table(rows, "<" * len(rows[0]))


def _words(key: str) -> str:
    return key.replace("_", " ")


def _cell(value: object) -> str:
    if isinstance(value, Mapping):
        value = [f"{key}: {_cell(inner)}" for key, inner in value.items()]
    if isinstance(value, Sequence) and not isinstance(value, str):
        return ", ".join(map(_cell, value)) or "-"
    return "-" if value is None else f"{value:.4g}" if isinstance(value, float) else str(value)


def _say_data(dataset: Dataset) -> None:
    from boxgraft.data import Finding, census

    summary = dataset.summary
    say(summary.headline)
    if summary.splits:
        say(f"Splits: {', '.join(summary.splits)}.")
    rows = [
        [
            row.name,
            *(
                f"{n:.0f}"
                for n in (row.images, row.boxes, row.ignored, row.smallest, row.median, row.largest)
            ),
        ]
        for row in census(dataset)
    ]
    say()
    say_table([["class", "images", "boxes", "ignored", "smallest", "median", "largest"], *rows], "<>>>>>>")
    say()
    say("A size is the side in pixels of a square with the box's area.")
    for finding in filter(summary.count, Finding):
        say()
        say(f"{finding.value}: {summary.count(finding)}")
        for place in dict.fromkeys(summary.findings[finding]):
            say(f"  {place}")


def _data_as_json(dataset: Dataset) -> dict[str, Any]:
    from boxgraft.data import census

    findings = {finding.name.lower(): list(places) for finding, places in dataset.summary.findings.items()}
    return vars(dataset.summary) | {"findings": findings, "classes": list(map(asdict, census(dataset)))}
