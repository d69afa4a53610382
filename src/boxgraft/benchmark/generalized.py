"""The generalized few-shot protocol: learn novel classes from K boxes each, then test old and new."""

import itertools
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from statistics import fmean
from typing import TYPE_CHECKING

from boxgraft.benchmark.results import Results, Run
from boxgraft.data import Dataset, name_key
from boxgraft.errors import BoxgraftError
from boxgraft.evaluation import count_boxes

if TYPE_CHECKING:
    from boxgraft import Detector


class GeneralizedFewShot:
    """A split of a set's classes into base and novel, with the draws of examples to measure.

    All that can be wrong with the data is refused here, since training a base takes long.
    """

    def __init__(
        self,
        training: Dataset,
        testing: Dataset,
        novel: Iterable[str],
        *,
        shots: Iterable[int] = (1, 5, 10),
        seeds: Iterable[int] = range(5),
    ) -> None:
        self.training, self.testing = training, testing
        self.shots, self.seeds = sorted(set(shots)), sorted(set(seeds))
        self._novel = {name_key(name): name for name in novel}
        self._available, self._tested = count_boxes(training), count_boxes(testing)
        if not (self._novel and self.shots and self.seeds):
            raise BoxgraftError("a benchmark needs at least one novel class, number of shots and seed")
        if shared := _identities(training) & _identities(testing):
            raise BoxgraftError(
                f"a benchmark needs separate training and test splits; images in both: {len(shared)}"
            )
        for key, name in self._novel.items():
            if (boxes := self._available[key]) < self.shots[-1]:
                raise BoxgraftError(
                    f"{self.shots[-1]} shots are too many for {name!r}; its training boxes: {boxes}"
                )
            if not self._tested[key]:
                raise BoxgraftError(f"the novel class {name!r} has no boxes in the test images")

    @property
    def novel_classes(self) -> list[str]:
        return list(self._novel.values())

    @property
    def base_classes(self) -> list[str]:
        """The classes to `train` a base on."""
        others = self._available.keys() - self._novel.keys()
        if not others:
            raise BoxgraftError("every class is novel, so none is left to train a base on: pass --base")
        return [name for name in self.training.classes if name_key(name) in others]

    def run(
        self,
        base: "Detector",
        *,
        method: str = "graft",
        steps: int | None = None,
        on_run: Callable[[Run], object] = lambda run: None,
    ) -> Results:
        """Teach `base` afresh from each draw and test the result. `on_run` gets each run as it ends."""
        if known := [name for name in base.classes if name_key(name) in self._novel]:
            raise BoxgraftError(
                f"the base already knows {', '.join(known)}: choose other novel classes, or another base"
            )
        old = [name for name in base.classes if self._tested[name_key(name)]]
        before = _mean(self._ap50(base), old) if old else None

        runs = []
        for shots, seed in itertools.product(self.shots, self.seeds):
            start = time.perf_counter()
            taught = base.learn(
                self.training, self.novel_classes, shots=shots, seed=seed, method=method, steps=steps
            )
            seconds = time.perf_counter() - start
            by_class = self._ap50(taught)
            after = lost = None
            if before is not None:
                after = _mean(by_class, old)
                lost = before - after
            runs.append(Run(shots, seed, after, lost, _mean(by_class, self.novel_classes), seconds, by_class))
            on_run(runs[-1])
        return Results(method, base.classes, self.novel_classes, before, runs)

    def _ap50(self, detector: "Detector") -> dict[str, float]:
        return {name: scores.ap50 for name, scores in detector.evaluate(self.testing).by_class.items()}


def _mean(by_class: Mapping[str, float], classes: Sequence[str]) -> float:
    by_key = {name_key(name): figure for name, figure in by_class.items()}
    return fmean(by_key[name_key(name)] for name in classes)


def _identities(dataset: Dataset) -> set[Path | int]:
    sources = (image.source for image in dataset)
    return {source.resolve() if isinstance(source, Path) else id(source) for source in sources}
