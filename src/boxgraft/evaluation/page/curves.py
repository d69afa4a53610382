"""Precision against recall, as SVG."""

from collections.abc import Mapping
from xml.etree.ElementTree import Element

import numpy as np

from boxgraft.evaluation.page.markup import tag

STEPS = 100
"""Of recall. It is also the side of the square that curves are drawn in."""


def chart(curves: Mapping[str, np.ndarray]) -> Element:
    """A curve for each group."""
    ticks = range(0, 101, 20)
    picture = tag(
        "svg.chart",
        tag("path.grid", d="".join(f"M{tick} 0V100M0 {tick}H100" for tick in ticks)),
        *(tag("text", str(tick), x=tick, y=106) for tick in ticks),
        *(tag("text.end", str(100 - tick), x=-2, y=tick + 1.3) for tick in ticks),
        tag("text", "recall", x=50, y=112),
        tag("text", "precision", transform="translate(-11 50) rotate(-90)"),
        *(tag(f"path.curve.{group}", d=f"M{_points(curve)}") for group, curve in curves.items()),
        viewBox="-15 -3 120 117",
        role="img",
        aria_label="Precision against recall",
    )
    return tag("figure", picture, tag("figcaption", *(tag(f"span.key.{group}", group) for group in curves)))


def thumbnail(curve: np.ndarray, group: str) -> Element:
    area = tag(f"path.area.{group}", d=f"M0 100L{_points(curve)} 100 100")
    return tag("svg.thumbnail", area, viewBox="0 0 100 100", preserveAspectRatio="none", aria_hidden="true")


def _points(curve: np.ndarray) -> str:
    """Without the points inside level stretches, which are most of them."""
    heights = (100 - 100 * curve).round(1)
    turns = (np.diff(heights, prepend=np.nan) != 0) | (np.diff(heights, append=np.nan) != 0)
    return " ".join(f"{step} {heights[step]:g}" for step in np.flatnonzero(turns))
