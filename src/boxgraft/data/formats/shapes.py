"""The bounds of the shapes that labelling tools draw besides boxes. Angles are clockwise, in degrees."""

import math

from boxgraft.data.record import Corners


def turned_box(corners: Corners, degrees: float, pivot: tuple[float, float] | None = None) -> Corners:
    """The bounds of a box turned about a point, by default its centre."""
    x0, y0, x1, y1 = corners
    px, py = pivot or ((x0 + x1) / 2, (y0 + y1) / 2)
    cos, sin = math.cos(math.radians(degrees)), math.sin(math.radians(degrees))
    xs = [px + (x - px) * cos - (y - py) * sin for x in (x0, x1) for y in (y0, y1)]
    ys = [py + (x - px) * sin + (y - py) * cos for x in (x0, x1) for y in (y0, y1)]
    return outline(xs, ys)


def ellipse(x: float, y: float, x_radius: float, y_radius: float, degrees: float = 0) -> Corners:
    cos, sin = math.cos(math.radians(degrees)), math.sin(math.radians(degrees))
    across, down = math.hypot(x_radius * cos, y_radius * sin), math.hypot(x_radius * sin, y_radius * cos)
    return x - across, y - down, x + across, y + down


def outline(xs: list[float], ys: list[float]) -> Corners:
    if not xs or len(xs) != len(ys):
        raise ValueError("an outline needs pairs of x and y")
    if not math.isfinite(sum(xs) + sum(ys)):  # `min` and `max` would pass over a NaN.
        raise ValueError("an outline has points that are not finite numbers")
    return min(xs), min(ys), max(xs), max(ys)
