"""An evaluation in a notebook's cell. It brings no styles or scripts, and shows no image of the data."""

from xml.etree.ElementTree import Element, tostring

from boxgraft.evaluation.figures import LEADING, Figures
from boxgraft.evaluation.page import curves
from boxgraft.evaluation.page.markup import clipped, table, tag

MOST_CLASSES = 30


def notebook_view(figures: Figures) -> str:
    by_class = curves.by_class(figures)
    weakest = sorted(figures.by_class.items(), key=lambda item: item[1].f1)[:MOST_CLASSES]
    rows: list[list[Element | str]] = [
        [clipped(name), group, *scores.cells(), curves.thumbnail(by_class[name], group)]
        for name, scores in weakest
        for group in [figures.group_of(name)]
    ]
    rows += [[name, "", *scores.cells(), ""] for name, scores in figures.groups.items()]
    first, *rest = figures.headline()
    shown = f"Classes shown, the weakest first: {len(weakest)} of {len(figures.by_class)}."
    view = tag(
        "div",
        tag("p", tag("b", first), " ", " ".join(rest)),
        table("classes", ["class", "group", *LEADING, "precision against recall"], rows),
        tag("p", tag("small", " ".join([shown, *figures.notes(), "save_report() pictures the mistakes."]))),
    )
    return tostring(view, "unicode", "html")
