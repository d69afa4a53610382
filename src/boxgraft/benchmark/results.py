"""The runs of a benchmark, and their mean and spread over seeds."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from statistics import fmean, stdev
from typing import Any

from boxgraft.text import printable, table

_HEADINGS = {
    "base_ap50": "base AP50",
    "base_ap50_lost": "base AP50 lost",
    "novel_ap50": "novel AP50",
    "seconds": "seconds to learn",
}


@dataclass(frozen=True)
class Run:
    """One lesson from one draw of examples. The base figures are None if no base class is tested."""

    shots: int
    seed: int
    base_ap50: float | None
    base_ap50_lost: float | None
    novel_ap50: float
    seconds: float
    by_class: dict[str, float]
    """AP50 of every tested class."""

    def __str__(self) -> str:
        figures = ((heading, getattr(self, key)) for key, heading in _HEADINGS.items())
        measured = ", ".join(f"{heading} {value:z.2f}" for heading, value in figures if value is not None)
        return f"{self.shots}-shot, seed {self.seed}: {measured}"


@dataclass(frozen=True)
class Spread:
    """A mean, and the sample standard deviation where there is more than one value."""

    mean: float
    std: float | None

    @staticmethod
    def of(values: Sequence[float]) -> "Spread":
        return Spread(fmean(values), stdev(values) if len(values) > 1 else None)

    def __str__(self) -> str:
        return f"{self.mean:z.2f}" if self.std is None else f"{self.mean:z.2f} ± {self.std:.2f}"


@dataclass(frozen=True)
class Results:
    """Every run of a benchmark. Print it for a table."""

    method: str
    base_classes: list[str]
    novel_classes: list[str]
    base_ap50_before: float | None
    runs: list[Run]

    def summary(self) -> dict[int, dict[str, Spread]]:
        """For each number of shots, each measured figure over the seeds."""
        return {
            shots: {
                key: Spread.of(values)
                for key in _HEADINGS
                if None not in (values := [getattr(run, key) for run in self.runs if run.shots == shots])
            }
            for shots in sorted({run.shots for run in self.runs})
        }

    def to_dict(self) -> dict[str, Any]:
        summary = [
            {"shots": shots} | {key: asdict(figures[key]) if key in figures else None for key in _HEADINGS}
            for shots, figures in self.summary().items()
        ]
        return asdict(self) | {"summary": summary}

    def __str__(self) -> str:
        rows = [
            [str(shots), *(str(figures.get(key, "-")) for key in _HEADINGS)]
            for shots, figures in self.summary().items()
        ]
        before = "not tested" if self.base_ap50_before is None else f"AP50 {self.base_ap50_before:.2f}"
        notes = [
            f"Method: {self.method}. Seeds: {len({run.seed for run in self.runs})}."
            " Mean ± standard deviation; AP50 follows the VOC07 rule.",
            f"Base classes: {len(self.base_classes)}; before learning, {before}.",
            f"Novel classes: {', '.join(self.novel_classes)}.",
        ]
        return "\n".join(
            [table([["shots", *_HEADINGS.values()], *rows], ">>>>>"), "", *map(printable, notes)]
        )
