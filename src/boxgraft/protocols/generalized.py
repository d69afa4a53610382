"""The generalized few-shot protocol: learn novel classes from K boxes each, then test old and new."""

import itertools
import time
from collections.abc import Callable, Iterable, Sequence
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, get_args

from boxgraft.data import Dataset, LabelledImage, name_key, sample_shots
from boxgraft.errors import BoxgraftError
from boxgraft.evaluation import count_boxes
from boxgraft.protocols.cost import check_one_worker, learn_measured
from boxgraft.protocols.lists import ShotLists
from boxgraft.protocols.method import Method
from boxgraft.protocols.results import Results, Run, Stage

if TYPE_CHECKING:
    from boxgraft import Detector

HELD_OUT = 20
"""The boxes of each base class whose images are kept out of base training."""

BaseData = Literal["none", "held-out", "shots"]


class GeneralizedFewShot:
    """A split of a set's classes into base and novel, with the draws of examples to measure.

    Beside its novel boxes, a lesson gets as `base_data` nothing, K boxes of each base class from images that
    are `held-out` from base training, or K `shots` of each class known so far, drawn as the novel ones are.
    An `incremental` run learns one class at a time, in the order of `novel`, and is tested after each.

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
        lists: ShotLists | None = None,
        base_data: BaseData = "none",
        incremental: bool = False,
    ) -> None:
        self.training, self.testing = training, testing
        self.shots, self.seeds = sorted(set(shots)), sorted(set(seeds))
        self.lists, self.base_data, self.incremental = lists, base_data, incremental
        self._draw = lists.draw if lists else sample_shots
        self._novel = {name_key(name): name for name in novel}
        self._available = count_boxes(training)
        self._check()

    @property
    def novel_classes(self) -> list[str]:
        return list(self._novel.values())

    @cached_property
    def base_classes(self) -> list[str]:
        """The classes to `train` a base on."""
        others = self._available.keys() - self._novel.keys()
        if not others:
            raise BoxgraftError(
                "every class is novel, so none is left for a base: pass --base, and no base data"
            )
        return [name for name in self.training.classes if name_key(name) in others]

    @cached_property
    def base_training(self) -> Dataset:
        """The images to `train` a base on."""
        if self.base_data != "held-out":
            return self.training
        reserved = set(map(_identity, self._held_out(HELD_OUT)))
        rest = Dataset(image for image in self.training if _identity(image) not in reserved)
        left = count_boxes(rest)
        if emptied := [name for name in self.base_classes if not left[name_key(name)]]:
            raise BoxgraftError(
                f"holding out {HELD_OUT} boxes of each base class leaves none of {emptied[0]!r} to train on"
            )
        return rest

    def check(self, method: Method, *, cost: bool = False) -> None:
        """Refuse what no base could run."""
        if method.name == "graft" and self.base_data != "none":
            raise BoxgraftError("a graft needs no base images: leave those out, or choose another --method")
        if method.settings.get("replay.source") == "stored" and self.base_data == "none":
            raise BoxgraftError("stored features are computed from base images: add --base-shots")
        if cost:
            check_one_worker()

    def run(
        self,
        base: Detector,
        method: Method | str = "graft",
        *,
        cost: bool = False,
        on_run: Callable[[Run], object] = lambda run: None,
    ) -> Results:
        """Teach `base` afresh from each draw and test the result. `on_run` gets each run as it ends.

        With `cost`, the first lesson of each number of shots is measured.
        """
        method = Method(method) if isinstance(method, str) else method
        self.check(method, cost=cost)
        if known := [name for name in base.classes if name_key(name) in self._novel]:
            raise BoxgraftError(
                f"the base already knows {', '.join(known)}: choose other novel classes, or another base"
            )
        base, tested = method.prepared(base), count_boxes(self.testing)
        old = [name for name in base.classes if tested[name_key(name)]]
        before = Stage.of(base.evaluate(self.testing), old, []) if old else Stage([], {})
        groups = [[name] for name in self.novel_classes] if self.incremental else [self.novel_classes]

        runs, costs = [], {}
        for shots, seed in itertools.product(self.shots, self.seeds):
            taught, learned, stages, seconds = base, list[str](), [], 0.0
            for group in groups:
                lesson = method.arguments | self._lesson(group, learned, shots, seed)
                if cost and shots not in costs:
                    taught, costs[shots] = learn_measured(taught, **lesson)
                    seconds += costs[shots].seconds
                else:
                    start = time.perf_counter()
                    taught = taught.learn(**lesson)
                    seconds += time.perf_counter() - start
                learned = [*learned, *group]
                evaluation = taught.evaluate(self.testing)
                stages.append(Stage.of(evaluation, old, learned))
            runs.append(Run.of(shots, seed, before, stages, seconds, evaluation))
            on_run(runs[-1])
        draws = "published lists" if self.lists else "seeded"
        return Results(method, draws, self.base_data, base.classes, self.novel_classes, before, runs, costs)

    def _lesson(
        self, classes: Sequence[str], learned: Sequence[str], shots: int, seed: int
    ) -> dict[str, Any]:
        kept = None
        if self.base_data == "held-out":
            kept = self._held_out(shots)
        elif self.base_data == "shots":
            kept = self._draw(self.training, [*self.base_classes, *learned], shots, seed)
        examples = self._draw(self.training, classes, shots, seed)
        return {"data": examples, "classes": classes, "seed": seed, "base_data": kept}

    def _held_out(self, shots: int) -> Dataset:
        """One draw for all seeds, since one base serves them all. A smaller draw is part of a larger one."""
        return sample_shots(self.training, self.base_classes, min(shots, HELD_OUT), 0)

    def _check(self) -> None:
        if not (self._novel and self.shots and self.seeds):
            raise BoxgraftError("a benchmark needs at least one novel class, number of shots and seed")
        if self.base_data not in get_args(BaseData):
            choice = ", ".join(get_args(BaseData))
            raise BoxgraftError(f"there is no base data {self.base_data!r}; the choice is: {choice}")
        if shared := set(map(_identity, self.training)) & set(map(_identity, self.testing)):
            raise BoxgraftError(
                f"a benchmark needs separate training and test splits; images in both: {len(shared)}"
            )
        tested = count_boxes(self.testing)
        for key, name in self._novel.items():
            if (boxes := self._available[key]) < self.shots[-1]:
                raise BoxgraftError(
                    f"{self.shots[-1]} shots are too many for {name!r}; its training boxes: {boxes}"
                )
            if not tested[key]:
                raise BoxgraftError(f"the novel class {name!r} has no boxes in the test images")
        for shots, seed in itertools.product(self.shots, self.seeds) if self.lists else ():
            self._lesson(self.novel_classes, [], shots, seed)


def _identity(image: LabelledImage) -> Path | int:
    return image.source.resolve() if isinstance(image.source, Path) else id(image.source)
