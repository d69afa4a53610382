"""The bounds of a COCO run-length mask, found without building the mask."""

from collections.abc import Iterator

from boxgraft.data.record import Corners


def bounds(counts: list[int] | str, height: int) -> Corners:
    """Runs go down the columns, and are of background and of the object in turn."""
    if height < 1:
        raise ValueError("a run-length mask needs its `size`")
    xs, ys, position = [], [], 0
    for number, run in enumerate(_unpacked(counts) if isinstance(counts, str) else counts):
        if number % 2 and run > 0:
            (left, top), (right, bottom) = divmod(position, height), divmod(position + run - 1, height)
            xs += [left, right + 1]
            ys += [top, bottom + 1] if left == right else [0, height]
        position += run
    return (float(min(xs)), float(min(ys)), float(max(xs)), float(max(ys))) if xs else (0, 0, 0, 0)


def _unpacked(text: str) -> Iterator[int]:
    """A letter holds five bits and a flag for more. From the fourth, a run is given less the last but one."""
    runs: list[int] = []
    value = shift = 0
    for letter in text:
        bits = ord(letter) - 48
        if not 0 <= bits < 64 or shift > 60:
            raise ValueError("a run-length mask is damaged")
        value, shift = value | (bits & 31) << shift, shift + 5
        if not bits & 32:
            runs.append(value - ((bits & 16) << shift >> 4) + (runs[-2] if len(runs) > 2 else 0))
            yield runs[-1]
            value = shift = 0
