"""The runs of a benchmark, and their mean and spread over seeds."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from os import PathLike
from pathlib import Path
from typing import Any

from boxgraft.evaluation import Diagnostics, Evaluation
from boxgraft.output.plots import plot_output
from boxgraft.protocols.cost import Cost
from boxgraft.protocols.method import Method
from boxgraft.protocols.plot import plot_progress
from boxgraft.protocols.spread import Figures, Spread
from boxgraft.text import printable, some, table

_HEADINGS = {
    "base_ap50": "base AP50",
    "base_ap50_lost": "base AP50 lost",
    "novel_ap50": "novel AP50",
    "novel_f1": "novel F1",
    "novel_best_f1": "novel best F1",
    "base_ap": "base COCO AP",
    "novel_ap": "novel COCO AP",
}


@dataclass(frozen=True)
class Stage:
    """The test of a model that has learned these novel classes."""

    learned: list[str]
    figures: dict[str, float]
    """Such as `base_ap50` and `novel_f1`, for each group that has a tested class."""

    @staticmethod
    def of(evaluation: Evaluation, base: Sequence[str], learned: list[str]) -> Stage:
        groups = {"base": base, "novel": learned}
        scores = {group: evaluation.over(*names) for group, names in groups.items() if names}
        figures = {
            key: getattr(scores[group], figure)
            for group in scores
            for figure in ("ap50", "ap", "f1", "best_f1")
            if (key := f"{group}_{figure}") in _HEADINGS
        }
        return Stage(learned, figures)


@dataclass(frozen=True)
class Run:
    """One draw of examples, once all are learned. The base figures are None if no base class is tested."""

    shots: int
    seed: int
    seconds: float
    """Of learning, shortened by whatever was cached. `Cost` has the time to compare."""
    by_class: dict[str, float]
    """AP50 of every tested class."""
    diagnostics: Diagnostics | None
    stages: list[Stage]
    """One for each lesson."""
    novel_ap50: float
    novel_ap: float
    novel_f1: float
    """At the default threshold, over all boxes of the novel classes."""
    novel_best_f1: float
    base_ap50: float | None = None
    base_ap: float | None = None
    base_ap50_lost: float | None = None

    @staticmethod
    def of(
        shots: int, seed: int, before: Stage, stages: list[Stage], seconds: float, last: Evaluation
    ) -> Run:
        figures = dict(stages[-1].figures)
        if before.figures:
            figures["base_ap50_lost"] = before.figures["base_ap50"] - figures["base_ap50"]
        by_class = {name: scores.ap50 for name, scores in last.by_class.items()}
        return Run(shots, seed, seconds, by_class, last.diagnostics, stages, **figures)

    def __str__(self) -> str:
        figures = ((heading, getattr(self, key)) for key, heading in _HEADINGS.items())
        measured = ", ".join(f"{heading} {value:z.2f}" for heading, value in figures if value is not None)
        return f"{self.shots}-shot, seed {self.seed}: {measured}"


@dataclass(frozen=True)
class Results:
    """Every run of a benchmark. Print it for a table."""

    method: Method
    draws: str
    base_data: str
    base_classes: list[str]
    novel_classes: list[str]
    before: Stage
    runs: list[Run]
    costs: dict[int, Cost]
    """By the number of shots, if they were asked for."""

    def summary(self) -> dict[int, Figures]:
        """For each number of shots, each measured figure over the seeds."""
        return {shots: _spreads([vars(run) for run in runs]) for shots, runs in self._by_shots().items()}

    def progress(self) -> dict[int, list[Figures]]:
        """For each number of shots, the figures after each lesson."""
        return {
            shots: [
                _spreads([stage.figures for stage in stages])
                for stages in zip(*(run.stages for run in runs), strict=True)
            ]
            for shots, runs in self._by_shots().items()
        }

    def plot(self, path: str | PathLike[str], figure: str = "ap50", *, overwrite: bool = False) -> None:
        """Base and novel `ap50`, or `ap`, from lesson to lesson. The suffix of `path` picks the format."""
        before = {key: Spread(value, None) for key, value in self.before.figures.items()}
        progress = {shots: [before, *steps] for shots, steps in self.progress().items()}
        lessons = [stage.learned[-1] for stage in self.runs[0].stages]
        plot_progress(progress, lessons, self.method.name, plot_output(Path(path), overwrite), figure)

    def to_dict(self) -> dict[str, Any]:
        summary = [
            {"shots": shots} | {key: asdict(figures[key]) if key in figures else None for key in _HEADINGS}
            for shots, figures in self.summary().items()
        ]
        costs = [{"shots": shots} | asdict(cost) for shots, cost in self.costs.items()]
        return asdict(self) | {"summary": summary, "costs": costs}

    def __str__(self) -> str:
        rows = [[str(shots), *_cells(figures)] for shots, figures in self.summary().items()]
        tables = [table([["shots", *_HEADINGS.values()], *rows], ">" * (1 + len(_HEADINGS)))]
        if len(stages := self.runs[0].stages) > 1:
            keys = [key for key in _HEADINGS if key != "base_ap50_lost"]
            rows = [
                [str(shots), stage.learned[-1], *_cells(figures, keys)]
                for shots, steps in self.progress().items()
                for stage, figures in zip(stages, steps, strict=True)
            ]
            tables.append(
                table([["shots", "after", *(_HEADINGS[key] for key in keys)], *rows], "><" + ">" * len(keys))
            )
        if self.costs:
            columns = {f"{shots}-shot": cost.cells() for shots, cost in self.costs.items()}
            rows = [[name, *(one[name] for one in columns.values())] for name in next(iter(columns.values()))]
            tables.append(table([["cost of one lesson", *columns], *rows], "<" + ">" * len(columns)))
        return "\n\n".join([*tables, "\n".join(map(printable, self._notes()))])

    def _by_shots(self) -> dict[int, list[Run]]:
        numbers = sorted({run.shots for run in self.runs})
        return {shots: [run for run in self.runs if run.shots == shots] for shots in numbers}

    def _notes(self) -> list[str]:
        figures = self.before.figures
        before = "AP50 {base_ap50:.2f}, COCO AP {base_ap:.2f}".format(**figures) if figures else "not tested"
        return [
            f"Method: {self.method}. Draws: {self.draws}. Base data: {self.base_data}.",
            f"Seeds: {len({run.seed for run in self.runs})}."
            " Mean ± standard deviation; AP50 follows the VOC07 rule.",
            f"Base classes: {len(self.base_classes)}; before learning, {before}.",
            f"Novel classes: {some(self.novel_classes, 40)}.",
        ]


def _spreads(measured: Sequence[Mapping[str, Any]]) -> Figures:
    keys = (key for key in _HEADINGS if measured[0].get(key) is not None)
    return {key: Spread.of([one[key] for one in measured]) for key in keys}


def _cells(figures: Figures, keys: Sequence[str] = tuple(_HEADINGS)) -> list[str]:
    return [str(figures.get(key, "-")) for key in keys]
