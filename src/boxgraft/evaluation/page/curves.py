"""Precision against recall, and both against the threshold, as SVG."""

from collections.abc import Mapping
from xml.etree.ElementTree import Element

import numpy as np

from boxgraft.evaluation.figures import Figures
from boxgraft.evaluation.page.markup import tag
from boxgraft.evaluation.thresholds import OperatingPoint
from boxgraft.evaluation.voc import precision_curve

STEPS = 100
"""Of recall, or of the threshold. It is also the side of the square that curves are drawn in."""


def by_class(figures: Figures) -> dict[str, np.ndarray]:
    return {
        name: precision_curve(figures.records.found_as([name]), scores.boxes, STEPS)
        for name, scores in figures.by_class.items()
    }


def by_threshold(figures: Figures) -> dict[str, np.ndarray]:
    """Over all scored boxes. The curve of precision ends where no detection is left."""
    found = figures.records.found_as(figures.by_class)
    points = [OperatingPoint.at(step / STEPS, found, figures.overall.boxes) for step in range(STEPS + 1)]
    return {
        "precision": np.array([one.precision / 100 for one in points if one.right or one.wrong]),
        "recall": np.array([one.recall / 100 for one in points]),
        "F1": np.array([one.f1 / 100 for one in points]),
    }


def chart(curves: Mapping[str, np.ndarray], across: str, up: str, threshold: float | None = None) -> Element:
    """A curve for each name. With a `threshold`, the scale across is one of scores, and marks it."""
    unit, marks = (1, []) if threshold is None else (100, [tag("path.mark", d=f"M{100 * threshold:g} 0V100")])
    ticks = range(0, 101, 20)
    picture = tag(
        "svg.chart",
        tag("path.grid", d="".join(f"M{tick} 0V100M0 {tick}H100" for tick in ticks)),
        *(tag("text", f"{tick / unit:g}", x=tick, y=106) for tick in ticks),
        *(tag("text.end", str(100 - tick), x=-2, y=tick + 1.3) for tick in ticks),
        tag("text", across, x=50, y=112),
        tag("text", up, transform="translate(-11 50) rotate(-90)"),
        *marks,
        *(tag(f"path.curve.{name}", d=f"M{_points(curve)}") for name, curve in curves.items() if len(curve)),
        viewBox="-15 -3 120 117",
        role="img",
        aria_label=f"{', '.join(curves)}: {up} against {across}",
    )
    return tag("figure", picture, tag("figcaption", *(tag(f"span.key.{name}", name) for name in curves)))


def thumbnail(curve: np.ndarray, group: str) -> Element:
    """Its size and colour hold where no style sheet sets others."""
    area = tag(f"path.area.{group}", d=f"M0 100L{_points(curve)} 100 100", fill="#4a8be0", fill_opacity=0.5)
    frame = {"viewBox": "0 0 100 100", "preserveAspectRatio": "none", "width": 112, "height": 24}
    return tag(
        "svg.thumbnail",
        area,
        tag("path.frame", d="M0 0V100H100V0Z", fill="#8882"),
        aria_hidden="true",
        **frame,
    )


def _points(curve: np.ndarray) -> str:
    """Without the points inside level stretches, which are most of them."""
    heights = (100 - 100 * curve).round(1)
    turns = (np.diff(heights, prepend=np.nan) != 0) | (np.diff(heights, append=np.nan) != 0)
    return " ".join(f"{step} {heights[step]:g}" for step in np.flatnonzero(turns))
