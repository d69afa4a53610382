"""The one rule that brings pixels of any depth to eight bits: a photo keeps its look, data is stretched."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

_NO_DATA = (-9999, -32767, -32768)
"""What surveys write where nothing was measured, besides NaN and the lowest float."""
_SAMPLE = 2**18


def eight_bit(array: NDArray[Any]) -> NDArray[np.uint8]:
    """For the shape (H, W) or (H, W, 2 to 4). All the colours get one scale, so that hues stay."""
    if array.dtype == np.uint8:
        return array
    if array.dtype.kind not in "biuf":
        raise TypeError(f"pixels must be numbers, not {array.dtype}")
    if array.ndim == 3 and array.shape[2] in (2, 4):
        colours, last = array[..., :3] if array.shape[2] == 4 else array[..., 0], array[..., -1]
        # A last channel that is nowhere opaque is another band, such as near infrared.
        if (opaque := float(last.max())) not in (1, 255, 65535):
            return eight_bit(colours)
        return np.dstack([eight_bit(colours), _scaled(last.astype(np.float32), 0, opaque)])

    with np.errstate(all="ignore"):
        values: NDArray[Any] = array.astype(np.float32 if array.dtype.itemsize <= 4 else np.float64)
    if not max(_NO_DATA) < values.min() <= values.max() < 1e38:
        values[~(abs(values) < 1e38) | np.isin(values, _NO_DATA)] = np.nan
        if np.isnan(values).all():
            raise ValueError("none of its pixels is a finite number")
    sample = _sample(values)
    bottom, dark, light, top = np.percentile(sample, [0.5, 5, 95, 99.5]).tolist() if len(sample) else [0] * 4
    # Resampling overshoots a little, so the ranges have some slack.
    white = next((one for one in (1, 255, 65535) if -0.05 * one <= bottom <= top <= 1.05 * one), 0)
    if (
        white
        and _is_photo(array, sample, (light - dark) / white, white)
        and np.nanmax(values) <= 1.25 * white
    ):
        return _scaled(values, 0, white)
    low, high = _content(values)
    if top > bottom:  # A glint may be larger than a faulty pixel.
        low, high = max(low, bottom - 4 * (top - bottom)), min(high, top + 4 * (top - bottom))
    if high > low:
        return _scaled(values, low, high)
    return _scaled(values, 0, white) if white else np.full(array.shape, 128, np.uint8)


def _is_photo(array: NDArray[Any], sample: NDArray[Any], share: float, white: int) -> bool:
    """Whether pixels that mostly fill this `share` of the range up to `white` are a photo, if a dark one."""
    if share >= (0.125 if array.ndim == 3 and white != 65535 else 0.5):
        return True
    # An 8-bit picture in a wider type has only its 256 levels. So may a sensor's whole counts or degrees.
    if not share or (white == 255 and array.ndim == 2):
        return False
    levels = sample * (255 / white)
    return bool(np.all(abs(levels - levels.round()) < 0.001))


def _content(values: NDArray[Any]) -> tuple[float, float]:
    """The lowest and highest values but for faulty pixels, which would flatten all the rest."""
    low, high = float(np.nanmin(values)), float(np.nanmax(values))
    if min(values.shape[:2]) > 2:
        # A value counts only if a whole block of two by two reaches it.
        blocks = [_over_blocks(values, pick) for pick in (np.maximum, np.minimum)]
        inner = float(np.fmin.reduce(blocks[0], axis=None)), float(np.fmax.reduce(blocks[1], axis=None))
        # Thin lines are content too, so the true extremes stand unless they lie far out.
        if (span := inner[1] - inner[0]) > 0:
            low, high = (
                low if inner[0] - low < span else inner[0],
                high if high - inner[1] < span else inner[1],
            )
    return low, high


def _over_blocks(values: NDArray[Any], pick: np.ufunc) -> NDArray[Any]:
    rows = pick(values[1:], values[:-1])
    return pick(rows[:, 1:], rows[:, :-1])


def _sample(values: NDArray[Any]) -> NDArray[Any]:
    step = int((values.size / _SAMPLE) ** 0.5) + 1
    sample = values[::step, ::step]
    return sample[~np.isnan(sample)].astype(float)


def _scaled(values: NDArray[Any], black: float, white: float) -> NDArray[np.uint8]:
    """`values` are used up."""
    np.clip(values, black, white, out=values)
    values -= black
    values /= white - black
    values *= 255
    return np.rint(np.fmax(values, 0, out=values), out=values).astype(np.uint8)  # What is missing is black.
