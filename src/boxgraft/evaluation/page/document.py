"""An evaluation as one HTML page that needs no other file and no network."""

import base64
import hashlib
from collections.abc import Mapping
from importlib.resources import files
from pathlib import Path
from xml.etree.ElementTree import Element, tostring

import numpy as np

from boxgraft.errors import BoxgraftError
from boxgraft.evaluation.figures import FURTHER, LEADING, Figures
from boxgraft.evaluation.outcomes import outcomes
from boxgraft.evaluation.page import confusion, curves, pictures
from boxgraft.evaluation.page.markup import clipped, table, tag
from boxgraft.files import Derived

_ASSETS = ("style.css", "classes.js")


def page_output(path: Path, overwrite: bool) -> Derived:
    """By its suffix, a report can never take the place of a model, an image or a label file."""
    if path.suffix.lower() not in (".html", ".htm") or path.is_dir():
        raise BoxgraftError(f"a report is written to a file whose name ends in .html, and {path} is not one")
    return Derived(path, "html", overwrite=overwrite)


def write_page(evaluation: Figures, out: Derived, title: str) -> None:
    sections, (first, *rest) = _sections(evaluation), evaluation.headline()
    style, script = Element("style"), Element("script")
    style.text, script.text = (files(__package__).joinpath(name).read_text("utf-8") for name in _ASSETS)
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
        tag("p.headline", first),
        tag("p", " ".join(rest)),
        tag("p.note", " ".join(evaluation.notes())),
        tag("nav", *(tag("a", name, href=f"#{name.lower()}") for name in sections)),
        *(tag("section", tag("h2", name), *parts, id=name.lower()) for name, parts in sections.items()),
    ]
    page = tag("html", tag("head", *head), tag("body", tag("main", *body), script), lang="en")
    with out.writing() as scratch:
        scratch.write_bytes(b"<!doctype html>\n" + tostring(page, "utf-8", "html"))


def _sections(evaluation: Figures) -> dict[str, list[Element]]:
    records, threshold, by_class = evaluation.records, evaluation.threshold, curves.by_class(evaluation)
    seen = outcomes(records, threshold)
    counted = (
        f"Detections that score {threshold:g} or more. Each labelled box counts once: as found, misnamed or "
        "missed. Any other wrong detection is a false alarm. Colour shows the share of a row."
    )
    key = tag("p", tag("span.key.truth", "labelled"), tag("span.key.found", "detected, with its score"))
    mistakes = list(pictures.galleries(seen, records))
    options = (tag("option", name, value=label) for label, name in enumerate(evaluation.by_class))
    choice = tag("select", tag("option", "All classes", value=""), *options, aria_label="Whose mistakes")
    return {
        "Summary": _summary(evaluation, by_class),
        "Classes": _classes(evaluation, by_class),
        "Confusions": [
            tag("p.note", counted),
            *confusion.matrix(seen, records.names, records.scored),
            *confusion.pairs(seen, records.names),
        ],
        "Mistakes": [choice, key, *mistakes]
        if mistakes
        else [choice, tag("p", f"None at a score of {threshold:g}.")],
    }


def _summary(evaluation: Figures, by_class: Mapping[str, np.ndarray]) -> list[Element]:
    # With one group, its figures are the overall ones.
    groups = evaluation.groups if evaluation.base and evaluation.novel else {"overall": evaluation.overall}
    means = {
        group: np.mean(
            [by_class[one] for one in by_class if group in ("overall", evaluation.group_of(one))], 0
        )
        for group in groups
    }
    headings = [*LEADING, *FURTHER]
    rows = zip(headings, *(scores.cells(headings) for scores in groups.values()), strict=True)
    parts = [
        [tag("h3", "Detections"), table("figures", ["", *groups], rows)],
        [
            tag("h3", "Choosing a threshold", tag("small", "IoU 0.5, all boxes together")),
            curves.chart(curves.by_threshold(evaluation), "threshold", "percent", evaluation.threshold),
        ],
        [
            tag("h3", "Precision and recall", tag("small", "IoU 0.5, means over classes")),
            curves.chart(means, "recall", "precision"),
        ],
    ]
    if evaluation.diagnostics:
        heading, *lines = evaluation.diagnostics.rows()
        meaning = (
            "Proposals with an IoU of 0.5 or more with a labelled box, before any is dropped. Expected "
            "accuracy is the mean probability of the right class, and expected error that of the likeliest "
            "wrong one. An activation is the mean probability of a whole group."
        )
        parts.append([tag("h3", "Diagnostics"), table("figures", heading, lines), tag("p.note", meaning)])
    return [tag("div.beside", *(tag("div", *part) for part in parts))]


def _classes(evaluation: Figures, by_class: Mapping[str, np.ndarray]) -> list[Element]:
    headings = [*LEADING, *FURTHER]
    weakest = sorted(
        enumerate(evaluation.by_class.items()), key=lambda item: (item[1][1].f1, item[1][1].ap50)
    )
    rows: list[list[Element | str]] = [
        [link, curves.thumbnail(by_class[name], group), group, *scores.cells(headings)]
        for label, (name, scores) in weakest
        for group, link in [
            (evaluation.group_of(name), tag("a", clipped(name), href="#mistakes", data_label=label))
        ]
    ]
    name, *figures = (tag("button", text) for text in ["class", "group", *headings])
    guide = (
        "A name leads to its mistakes, and a heading sorts by its column. "
        "A curve is precision against recall, at IoU 0.5."
    )
    return [
        tag("p.note", f"Classes: {len(rows)}, the weakest first. {guide}"),
        tag("input", type="search", placeholder="Find a class", aria_label="Find a class"),
        table("classes", [name, "curve", *figures], rows),
    ]
