"""Holding a set's boxes against its images, to see whether their four numbers were meant another way."""

from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress

import numpy as np

from boxgraft.data import readings
from boxgraft.data.formats.base import Reader
from boxgraft.data.images import image_size
from boxgraft.data.pairing import Pair
from boxgraft.data.summary import Finding
from boxgraft.errors import BoxgraftError

_ENOUGH = 300
"""Images, spread over the set. More would not change the verdict."""


def refit(reader: Reader, pairs: Sequence[Pair]) -> None:
    """Rebuild the boxes of records that may be in several forms, if the first is not the one."""
    groups = defaultdict(list)
    for pair in pairs:
        if pair.record.forms and pair.record.boxes:
            groups[tuple(pair.record.forms.items())].append(pair)
    for priors, group in groups.items():
        read_as = priors[0][0]
        form = reader.reading if reader.reading in readings.FORMS else _fitting(reader, group, dict(priors))
        if form == read_as:
            continue
        for record in (pair.record for pair in group):
            record.findings.append(Finding.REREAD)
            record.boxes = [
                box._replace(xyxy=readings.corners(form, *readings.numbers(read_as, *box.xyxy)))
                for box in record.boxes
            ]


@np.errstate(all="ignore")
def _fitting(reader: Reader, group: list[Pair], priors: dict[str, float]) -> str:
    read_as, parts = next(iter(priors)), []
    for pair in group[:: len(group) // _ENOUGH + 1]:
        with suppress(BoxgraftError):  # The check reports an unreadable image.
            record = pair.record
            size = (1, 1) if record.fractions else record.size if all(record.size) else image_size(pair.image)
            parts.append(np.array([box.xyxy for box in record.boxes]) / (*size, *size))
    if not parts:
        return read_as
    values = np.stack(readings.numbers(read_as, *np.concatenate(parts).T), axis=1)
    form = readings.choose_form(values, priors, reader.name, group[0].file)
    if group[0].record.fractions:  # Pixels may also fit badly because the images were resized.
        readings.check_fit(
            np.stack(readings.corners(form, *values.T), axis=1), form, reader.name, group[0].file
        )
    return form
