"""Choosing between readings of the same numbers, by how well the boxes fit their images.

Each reading has a cost, which is roughly the negative logarithm of its chance. The cheapest wins if it is
about ten times as likely as any that gives other boxes. Otherwise the user must say.
"""

import math
from collections.abc import Callable, Collection, Iterable, Mapping

import numpy as np
from numpy.typing import NDArray

from boxgraft.errors import BoxgraftError

Array = NDArray[np.float64]

FORMS = {
    "xyxy": "left, top, right and bottom",
    "xywh": "left, top, width and height",
    "cxcywh": "centre, width and height",
}
"""What the four numbers of a box may be."""

UNUSUAL, UNLAWFUL = 3.5, 8.0
"""The cost of a form that goes against custom, and against the format's own definition."""
_CLEAR_LEAD = math.log(10)


def corners[N: (float, Array)](form: str, a: N, b: N, c: N, d: N) -> tuple[N, N, N, N]:
    if form == "cxcywh":
        return a - c / 2, b - d / 2, a + c / 2, b + d / 2
    return (a, b, a + c, b + d) if form == "xywh" else (a, b, c, d)


def numbers[N: (float, Array)](form: str, x0: N, y0: N, x1: N, y1: N) -> tuple[N, N, N, N]:
    """The inverse of `corners`."""
    if form == "cxcywh":
        return (x0 + x1) / 2, (y0 + y1) / 2, x1 - x0, y1 - y0
    return (x0, y0, x1 - x0, y1 - y0) if form == "xywh" else (x0, y0, x1, y1)


def damage(boxes: Array) -> Array:
    """For corners in fractions of the image, the share of each box that mending would take, from 0 to 1."""
    low, high = boxes[:, :2], boxes[:, 2:4]
    past = np.maximum(-low, 0) + np.maximum(high - 1, 0)
    with np.errstate(all="ignore"):
        shares = np.where(high > low, np.where(past > 0.005, past / (high - low), 0), 1)
    return np.nan_to_num(shares, nan=1).clip(0, 1).max(axis=1)


def mending_cost(boxes: Array) -> float:
    shares = damage(boxes)
    return float(np.sum(3 + 4 * np.minimum(shares, 0.5), where=shares > 0))


def share_broken(boxes: Array) -> float:
    """The share of the boxes that a slip of the hand does not explain."""
    return float(np.mean(damage(boxes) > 0.1))


def choose_form(values: Array, priors: Mapping[str, float], format: str, place: object) -> str:
    """The form of these rows of four fractions. One that has a cost in `priors` must earn its place."""
    boxes = {form: np.stack(corners(form, *values.T), axis=1) for form in priors}
    costs = {form: mending_cost(boxes[form]) for form, prior in priors.items() if not prior}
    if min(share_broken(boxes[form]) for form in costs) >= 0.25:
        for form in priors.keys() - costs.keys():
            if np.mean(damage(boxes[form]) > 0) <= 0.02:
                # That each right edge exceeds its left one is no accident.
                costs[form] = priors[form] + mending_cost(boxes[form]) - 0.6 * len(values) * (form == "xyxy")
    return settle(costs, boxes.__getitem__, format, place)


def settle(costs: Mapping[str, float], boxes: Callable[[str], Array], format: str, place: object) -> str:
    best, *others = sorted(costs, key=lambda reading: (costs[reading], reading))
    for other in others:
        if costs[other] - costs[best] < _CLEAR_LEAD and not np.allclose(boxes(best), boxes(other)):
            meanings = ", or ".join(FORMS.get(one, one.replace(",", " then ")) for one in (best, other))
            raise BoxgraftError(
                f"{place}: a box's numbers may be {meanings}; {way_out(format, [best, other])}"
            )
    return best


def way_out(format: str, readings: Iterable[str]) -> str:
    flags = (f"{format}:{one}" for one in readings)
    return "pass " + " or ".join(
        f"--format {flag!r}" if " " in flag else f"--format {flag}" for flag in flags
    )


def check_known(reading: str, known: Collection[str], format: str) -> None:
    if reading and reading not in known:
        choice = f"its readings are {' '.join(known)}" if known else "leave out the colon and what follows it"
        raise BoxgraftError(f"the format {format} has no reading {reading!r}: {choice}")


def check_fit(boxes: Array, reading: str, format: str, place: object) -> None:
    """Refuse the best of the readings if it too breaks most of the boxes."""
    if len(boxes) >= 4 and (share := share_broken(boxes)) > 0.5:
        raise BoxgraftError(
            f"{place}: read as {FORMS.get(reading, reading)}, {share:.0%} of the set's boxes lie well past"
            " the edge or are inside out; check the columns, or to have the boxes mended,"
            f" {way_out(format, [reading])}"
        )
