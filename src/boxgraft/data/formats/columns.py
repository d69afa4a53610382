"""Rows that hold more than a box: which of their columns is what, judged from all rows at once.

A layout names the columns in order, as in `cxcywh,score`. Costs are those of `readings`.
"""

import math
from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from boxgraft.data import readings
from boxgraft.data.readings import FORMS, Array

_AFTER_A_BOX = "score percent id degrees radians score,id id,score degrees,score radians,score score,degrees"
YOLO = {
    **{f"cxcywh,{rest}": 0.0 for rest in _AFTER_A_BOX.split()},
    **{f"cxcywh,{angle},score,id": 0 for angle in ("degrees", "radians")},
    **{f"{lead},cxcywh": 0 for lead in ("score", "percent", "id")},
    **{f"score,cxcywh,{rest}": 0 for rest in ("id", "degrees", "radians")},
    **{f"{form},score": readings.UNLAWFUL for form in ("xyxy", "xywh")},
    **{f"score,{form}": readings.UNLAWFUL for form in ("xyxy", "xywh")},
    "cxcywh,keypoints": 0,
    "polygon": 0,
    "polygon,score": 0,
    "polygon,id": 0,
    "polygon,score,id": 3,
    "score,polygon": readings.UNUSUAL,
}
"""The layouts of what follows a class number, each with its cost before any row is seen."""

COCO = {"cxcywh,radians": 0.0, "cxcywh,degrees": 0, "xywh,radians": 5, "xywh,degrees": 5, "xywh,score": 4}
"""The same for a `bbox` of five numbers."""

_UNLIKELY = 6.0


class Rows(NamedTuple):
    """Rows of one length."""

    values: Array
    owners: Array
    """A number that the rows of one class in one image share."""
    sizes: Array | None = None
    """The width and height of each row's image, if the values are pixels."""


@np.errstate(all="ignore")
def choose(groups: Sequence[Rows], priors: Mapping[str, float], format: str, place: object) -> str | None:
    """The layout of these rows, or None if they fit none."""
    costs = {layout: prior + _cost(layout, groups) for layout, prior in priors.items()}
    if not (costs := {layout: cost for layout, cost in costs.items() if cost < math.inf}):
        return None
    best = readings.settle(
        costs, lambda layout: np.concatenate([boxes(layout, rows.values) for rows in groups]), format, place
    )
    readings.check_fit(np.concatenate([_bounds(best, rows) for rows in groups]), best, format, place)
    return best


def fits(layout: str, length: int) -> bool:
    words = layout.split(",")
    if "keypoints" in words:
        return length >= 6
    own = length - len(words) + 1
    return own >= 6 and own % 2 == 0 if "polygon" in words else own == 4


@np.errstate(all="ignore")
def boxes(layout: str, values: Array) -> Array:
    """For each row, four corners and the degrees by which they are turned."""
    form, shape, others = _parts(layout, values)
    if form == "polygon":
        xs, ys = shape[:, ::2], shape[:, 1::2]
        corners = xs.min(axis=1), ys.min(axis=1), xs.max(axis=1), ys.max(axis=1)
    else:
        corners = readings.corners(form, *shape.T)
    turn = others.get("degrees", np.degrees(others.get("radians", np.zeros(len(values)))))
    return np.stack([*corners, turn], axis=1)


def _parts(layout: str, values: Array) -> tuple[str, Array, dict[str, Array]]:
    """The kind of shape, its columns, and each other column by its name."""
    words = layout.removesuffix(",keypoints").split(",")
    start = next(n for n, word in enumerate(words) if word in (*FORMS, "polygon"))
    end = values.shape[1] - len(words[start + 1 :]) if "polygon" in words else start + 4
    others = [
        *zip(words[:start], values.T, strict=False),
        *zip(words[start + 1 :], values.T[end:], strict=False),
    ]
    return words[start], values[:, start:end], dict(others)


def _bounds(layout: str, rows: Rows) -> Array:
    """In fractions. A box can be turned only where its image's sides are known."""
    found = boxes(layout, rows.values)
    if rows.sizes is None:
        return found[:, :4]
    centres, sides = (found[:, :2] + found[:, 2:4]) / 2, found[:, 2:4] - found[:, :2]
    turn = np.radians(found[:, 4:])
    reach = (abs(np.cos(turn)) * sides + abs(np.sin(turn)) * sides[:, ::-1]) / 2
    return np.hstack([(centres - reach) / rows.sizes, (centres + reach) / rows.sizes])


def _cost(layout: str, groups: Sequence[Rows]) -> float:
    if not all(fits(layout, rows.values.shape[1]) for rows in groups):
        return math.inf
    forms, shapes, others = zip(*(_parts(layout, rows.values) for rows in groups), strict=True)
    if groups[0].sizes is None and not all(in_range(shape).all() for shape in shapes):
        return math.inf
    owners = np.concatenate([rows.owners for rows in groups])
    cost = sum(_COLUMNS[name](np.concatenate([one[name] for one in others]), owners) for name in others[0])
    if cost == math.inf:
        return cost
    if forms[0] == "polygon":
        cost += sum(_outline_cost(layout, rows.values) for rows in groups)
        # The last vertex does not always lie on the top or bottom edge: that is a track id.
        return cost + 3 * len(owners) * all(_whole(shape[:, -1]) for shape in shapes)
    if layout.endswith("keypoints"):
        alike = len({rows.values.shape[1] for rows in groups}) == 1
        cost += _keypoints_cost(np.concatenate([rows.values for rows in groups])) if alike else math.inf
    return cost + sum(readings.mending_cost(_bounds(layout, rows)) for rows in groups)


def in_range(fractions: Array) -> Array:
    return (fractions >= -0.5) & (fractions <= 1.5)  # type: ignore[return-value]


def _whole(column: Array) -> bool:
    return bool(np.all(column == column.round()))


def _within(column: Array, least: float, most: float) -> bool:
    return bool(np.all((column >= least) & (column <= most)))


def _round_angles(degrees: Array) -> bool:
    """Whether these are rounder than ids or scores would be by chance, as 90 is, or 10 with 25."""
    if not (_within(degrees, -360, 360) and _whole(degrees) and degrees.any()):
        return False
    distinct = np.unique(degrees[degrees != 0]).astype(int)
    step = math.gcd(360, *distinct.tolist())
    return step % 5 == 0 and len(distinct) * math.log(step) > math.log(29)


def _round_radians(column: Array) -> bool:
    steps = np.degrees(column) / 15
    return bool(np.all(abs(steps - steps.round()) < 0.001)) and _round_angles(15 * steps.round())


def _repeats(column: Array, owners: Array) -> bool:
    """Whether two objects in one image would have one id. Trackers write -1 for none."""
    pairs = (owners + 1j * column)[column >= 0]
    return len(np.unique(pairs)) < len(pairs)


def _score(column: Array, owners: Array) -> float:
    return 3 * _round_radians(column) if _within(column, 0, 1) else math.inf


def _percent(column: Array, owners: Array) -> float:
    return _UNLIKELY * _round_angles(column) if _within(column, 25, 100) else math.inf


def _id(column: Array, owners: Array) -> float:
    if not (_whole(column) and _within(column, -1, 2**53)):
        return math.inf
    return _UNLIKELY * (_round_angles(column) or (column.max() > 2 * math.pi and _repeats(column, owners)))


def _degrees(column: Array, owners: Array) -> float:
    if not _within(column, -360, 360):
        return math.inf
    if abs(column).max() <= 2 * math.pi:
        return _UNLIKELY
    if _id(column, owners):
        return 0
    # They could be ids. How likely are angles to be as small as these, and never twice in one image?
    counts = np.unique(owners, return_counts=True)[1]
    small = len(np.unique(column)) * math.log(180 / min(column.max(), 180))
    return small + float(np.sum(counts * (counts - 1))) / 360


def _radians(column: Array, owners: Array) -> float:
    if not _within(column, -6.2832, 6.2832) or (_whole(column) and column.any()):
        return math.inf
    return 5 * (_within(column, 1e-9, 1) and not _round_radians(column))  # Those are scores.


_COLUMNS: dict[str, Callable[[Array, Array], float]] = {
    "score": _score,
    "percent": _percent,
    "id": _id,
    "degrees": _degrees,
    "radians": _radians,
}


def _log_area(points: Array) -> Array:
    """Of the bounds of each row's points."""
    return np.log(np.ptp(points[:, ::2], axis=1) * np.ptp(points[:, 1::2], axis=1) + 1e-6)


def _as_outline(values: Array) -> Array:
    return values[:, : values.shape[1] // 2 * 2]


def _outline_cost(layout: str, values: Array) -> float:
    points = _parts(layout, values)[1]
    cost = 0.0
    if layout.startswith("score"):  # A score that is taken for a coordinate lies far from the others.
        tighter = _log_area(points) - _log_area(_as_outline(values))
        cost += float(np.clip(min(points.shape[1] / 2 - 2, 4) * tighter, -4, 4).sum())
    if points.shape[1] == 8:  # An oriented box: its diagonals halve each other, as other numbers never do.
        gap = abs(points[:, :2] + points[:, 4:6] - points[:, 2:4] - points[:, 6:]).max(axis=1)
        cost -= 8 * float(np.sum(gap < 0.002))
    return cost


def _keypoints_cost(values: Array) -> float:
    """Against an outline. Keypoints lie in their box, and the tighter shape explains the points better."""
    cheapest = math.inf
    for stride, spare in ((stride, spare) for stride in (2, 3) for spare in (0, 1, 2)):  # A score and an id.
        count, odd = divmod(values.shape[1] - 4 - spare, stride)
        if odd or not count:
            continue
        points = values[:, 4 : 4 + count * stride].reshape(len(values), count, stride)
        if stride == 3 and count + len(values) > 2 and np.isin(points[..., 2], (0, 1, 2)).all():
            return -4.0 * len(values)  # Flags of visibility.
        hidden = (points[..., :2] <= 0).all(axis=2)
        near = (abs(points[..., :2] - values[:, None, :2]) <= 0.6 * values[:, None, 2:4]).all(axis=2)
        inside = (near | hidden).mean(axis=1) >= 0.75
        if inside.mean() >= 0.5 and (stride == 2 or _within(points[..., 2], 0, 2)):
            looser = np.log(abs(values[:, 2] * values[:, 3]) + 1e-6) - _log_area(_as_outline(values))
            costs = count * looser - 2 * math.log(count * (count + 1))
            cheapest = min(cheapest, 2 * spare + float(np.where(inside, costs.clip(-4, 4), 4).sum()))
    return cheapest
