"""An evaluation as one HTML page that needs no other file and no network."""

import base64
import hashlib
from collections.abc import Mapping
from importlib.resources import files
from pathlib import Path
from xml.etree.ElementTree import Element, tostring

import numpy as np

from boxgraft.defaults import THRESHOLD
from boxgraft.errors import BoxgraftError
from boxgraft.evaluation.outcomes import outcomes
from boxgraft.evaluation.page import confusion, curves, pictures
from boxgraft.evaluation.page.markup import clipped, table, tag
from boxgraft.evaluation.records import Records
from boxgraft.evaluation.report import HEADINGS, Evaluation
from boxgraft.evaluation.voc import precision_curve
from boxgraft.files import replacing

_ASSETS = ("style.css", "classes.js")


def check_page_name(path: Path) -> None:
    """By its suffix, a report can never take the place of a model, an image or a label file."""
    if path.suffix.lower() not in (".html", ".htm") or path.is_dir():
        raise BoxgraftError(f"a report is written to a file whose name ends in .html, and {path} is not one")


def write_page(evaluation: Evaluation, path: Path, title: str) -> None:
    check_page_name(path)
    assert evaluation.records
    sections = _sections(evaluation, evaluation.records)
    style, script = Element("style"), Element("script")
    style.text, script.text = (files(__name__).joinpath(name).read_text("utf-8") for name in _ASSETS)
    digest = base64.b64encode(hashlib.sha256(script.text.encode()).digest()).decode()
    policy = f"default-src 'none'; img-src data:; style-src 'unsafe-inline'; script-src 'sha256-{digest}'"
    head = [
        tag("meta", charset="utf-8"),
        tag("meta", http_equiv="Content-Security-Policy", content=policy),
        Element("meta", name="viewport", content="width=device-width, initial-scale=1"),
        tag("title", title),
        style,
    ]
    body = [
        tag("h1", title),
        tag("p.note", " ".join(evaluation.notes())),
        tag("nav", *(tag("a", name, href=f"#{name.lower()}") for name in sections)),
        *(tag("section", tag("h2", name), *parts, id=name.lower()) for name, parts in sections.items()),
    ]
    page = tag("html", tag("head", *head), tag("body", tag("main", *body), script), lang="en")
    try:
        with replacing(path) as scratch:
            scratch.write_bytes(b"<!doctype html>\n" + tostring(page, "utf-8", "html"))
    except OSError as error:
        raise BoxgraftError(f"can't write {path}: {error.strerror}") from error


def _sections(evaluation: Evaluation, records: Records) -> dict[str, list[Element]]:
    found = records.found
    by_class = {
        name: precision_curve(found[found["label"] == label], scores.boxes, curves.STEPS)
        for label, (name, scores) in enumerate(evaluation.by_class.items())
    }
    seen = outcomes(records, THRESHOLD)
    counted = (
        f"Detections that score {THRESHOLD:g} or more. Each labelled box counts once: as found, misnamed or "
        "missed. Any other wrong detection is a false alarm. Colour shows the share of a row."
    )
    key = tag("p", tag("span.key.truth", "labelled"), tag("span.key.found", "detected, with its score"))
    mistakes = list(pictures.galleries(seen, records))
    return {
        "Summary": _summary(evaluation, by_class),
        "Classes": _classes(evaluation, by_class),
        "Confusions": [
            tag("p.note", counted),
            *confusion.matrix(seen, records.names, records.scored),
            *confusion.pairs(seen, records.names),
        ],
        "Mistakes": [key, *mistakes] if mistakes else [tag("p", f"None at a score of {THRESHOLD:g}.")],
    }


def _summary(evaluation: Evaluation, by_class: Mapping[str, np.ndarray]) -> list[Element]:
    # With one group, its figures are the overall ones.
    groups = evaluation.groups if evaluation.base and evaluation.novel else {"overall": evaluation.overall}
    means = {
        group: np.mean(
            [by_class[one] for one in by_class if group in ("overall", evaluation.group_of(one))], 0
        )
        for group in groups
    }
    rows = zip(["boxes", *HEADINGS.values()], *(scores.cells() for scores in groups.values()), strict=True)
    figures = [tag("h3", "Detections"), table("figures", ["means over classes", *groups], rows)]
    if evaluation.diagnostics:
        heading, *lines = evaluation.diagnostics.rows()
        meaning = (
            "Proposals with an IoU of 0.5 or more with a labelled box, before any is dropped. Expected "
            "accuracy is the mean probability of the right class, and expected error that of the likeliest "
            "wrong one. An activation is the mean probability of a whole group."
        )
        figures += [tag("h3", "Diagnostics"), table("figures", heading, lines), tag("p.note", meaning)]
    chart = [
        tag("h3", "Precision and recall", tag("small", "IoU 0.5, means over classes")),
        curves.chart(means),
    ]
    return [tag("div.beside", tag("div", *figures), tag("div", *chart))]


def _classes(evaluation: Evaluation, by_class: Mapping[str, np.ndarray]) -> list[Element]:
    rows: list[list[Element | str]] = [
        [clipped(name), curves.thumbnail(by_class[name], group), group, *scores.cells()]
        for name, scores in sorted(evaluation.by_class.items(), key=lambda item: item[1].ap50)
        for group in [evaluation.group_of(name)]
    ]
    name, *figures = (tag("button", text) for text in ["class", "group", "boxes", *HEADINGS.values()])
    guide = "A heading sorts by its column. A curve is precision against recall, at IoU 0.5."
    return [
        tag("p.note", f"Classes: {len(rows)}, the weakest first. {guide}"),
        tag("input", type="search", placeholder="Find a class", aria_label="Find a class"),
        table("classes", [name, "curve", *figures], rows),
    ]
