"""A classifier's bias between base and novel classes (Expandable-RCNN, sections 3.2 and 4.6.1).

It is measured on foreground proposals, those with an IoU of 0.5 or more with a labelled box, before any
threshold or suppression. All is kept as sums until the end, so that workers can add theirs up.
"""

from collections.abc import Iterable, Sequence
from dataclasses import asdict, dataclass

import numpy as np
from numpy.typing import NDArray

from boxgraft.data import LabelledImage, name_key
from boxgraft.evaluation.matching import nearest
from boxgraft.evaluation.overlaps import THRESHOLD, Boxes

BASE, NOVEL, BACKGROUND = range(3)
_SUMS = ("proposals", "right", "rival", "on_base", "on_novel", "as_base", "as_novel", "as_background")
_HEADINGS = {
    "proposals": "count",
    "expected_accuracy": "expected accuracy",
    "expected_error": "expected error",
    "base_activation": "activation of base classes",
    "novel_activation": "activation of novel classes",
    "as_background": "taken for background",
    "misclassified": "misclassified",
}

Sums = NDArray[np.float64]
"""A row of `_SUMS` for the proposals on base objects, and one for those on novel objects."""


@dataclass(frozen=True)
class Foreground:
    """What the classifier makes of the proposals on one group's objects. Probabilities are in percent."""

    proposals: int
    expected_accuracy: float
    """The mean probability of the right class."""
    expected_error: float
    """The mean probability of the likeliest wrong class. Background is no class."""
    base_activation: float
    """The mean probability of all base classes together."""
    novel_activation: float
    misclassified: int
    """Proposals whose likeliest answer is a wrong class."""
    as_background: int
    """Proposals whose likeliest answer is background."""

    @staticmethod
    def of(sums: Sums) -> Foreground:
        proposals, *probabilities, as_base, as_novel, as_background = sums.tolist()
        right, rival, on_base, on_novel = (100 * total / proposals for total in probabilities)
        wrong = round(as_base + as_novel)
        return Foreground(round(proposals), right, rival, on_base, on_novel, wrong, round(as_background))


@dataclass(frozen=True)
class Diagnostics:
    """A group with no foreground proposals is None."""

    overall: Foreground
    base: Foreground | None
    novel: Foreground | None
    base_as_novel: int
    """Proposals on base objects whose likeliest answer is a novel class."""
    novel_as_base: int

    @staticmethod
    def of(parts: Iterable[Sums]) -> Diagnostics | None:
        sums = sum(parts, np.zeros((2, len(_SUMS))))
        if not sums.any():
            return None
        base, novel = (Foreground.of(row) if row.any() else None for row in sums)
        crossed = sums[BASE, _SUMS.index("as_novel")], sums[NOVEL, _SUMS.index("as_base")]
        return Diagnostics(Foreground.of(sums.sum(0)), base, novel, *map(round, crossed))

    def rows(self) -> list[list[str]]:
        """A table with its heading, and a column for each group that has proposals."""
        named = {"overall": self.base and self.novel and self.overall, "base": self.base, "novel": self.novel}
        groups = {name: asdict(group) for name, group in named.items() if group}
        crossed = {"base": self.base_as_novel, "novel": self.novel_as_base}
        crossed["overall"] = sum(crossed.values())
        figures = {heading: [group[key] for group in groups.values()] for key, heading in _HEADINGS.items()}
        figures["base as novel, novel as base"] = [crossed[name] for name in groups]
        return [
            ["proposals on objects", *groups],
            *(
                [heading, *(f"{value:.1f}" if isinstance(value, float) else str(value) for value in values)]
                for heading, values in figures.items()
            ),
        ]


class Examiner:
    """Turns proposals into sums. `columns` names the probabilities; any other than a class is background."""

    def __init__(self, columns: Sequence[str], base: Sequence[str], novel: Sequence[str]) -> None:
        groups = dict.fromkeys(map(name_key, novel), NOVEL) | dict.fromkeys(map(name_key, base), BASE)
        shown = {key: column for column, key in enumerate(map(name_key, columns)) if key in groups}
        self._columns = list(shown.values())
        self._labels = {key: label for label, key in enumerate(shown)}
        self._groups = np.array([*(groups[key] for key in shown), BACKGROUND])

    def sums(self, image: LabelledImage, proposals: Boxes, probabilities: Boxes) -> Sums:
        index, labels = self._foreground(image, proposals)
        by_class = probabilities[index][:, self._columns].astype(np.float64)
        answers = np.column_stack([by_class, 1 - by_class.sum(1)]).argmax(1)
        own = labels[:, None] == np.arange(len(self._columns))
        each = [
            np.ones(len(index)),
            by_class[own],  # E_acc
            by_class.max(1, where=~own, initial=0),  # E_err
            *(by_class @ (self._groups[:-1] == group) for group in (BASE, NOVEL)),
            *((answers != labels) & (self._groups[answers] == group) for group in (BASE, NOVEL, BACKGROUND)),
        ]
        return (self._groups[labels] == [[BASE], [NOVEL]]) @ np.column_stack(each)

    def _foreground(self, image: LabelledImage, proposals: Boxes) -> tuple[NDArray[np.intp], ...]:
        """The proposals whose best match counts and is of a class of the model, and those classes."""
        labels = np.array([self._labels.get(name_key(name), -1) for name in image.names], np.intp)
        labels[image.ignored] = -1
        best, overlap = nearest(proposals, image.xyxy)
        near = np.flatnonzero(overlap >= THRESHOLD)
        index = near[labels[best[near]] >= 0]
        return index, labels[best[index]]
