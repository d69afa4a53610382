"""The protocol's rules and arithmetic, on a detector whose figures are scripted."""

import json
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

from boxgraft.benchmark import GeneralizedFewShot
from boxgraft.data import Dataset, LabelledImage
from boxgraft.errors import BoxgraftError


def dataset(folder, names, count=3):
    """Images that each hold one box of each name."""
    boxes, flags = np.tile(np.float32([0, 0, 9, 9]), (len(names), 1)), np.zeros(len(names), bool)
    return Dataset(
        LabelledImage(Path(folder, f"{i}.jpg"), 9, 9, boxes, names, flags, flags) for i in range(count)
    )


TRAINING, TESTING = dataset("train", ["cat", "dog", "owl", "yak"]), dataset("test", ["cat", "dog", "owl"])


class Scripted:
    """Each base class loses `seed` points in a lesson, and each taught class scores 10 * shots + seed."""

    def __init__(self, **ap50):
        self.ap50, self.classes, self.lessons = ap50, list(ap50), []

    def learn(self, data, classes, *, shots, seed, method, steps):
        self.lessons.append((data, method, steps))
        kept = {name: figure - seed for name, figure in self.ap50.items()}
        return Scripted(**kept, **dict.fromkeys(classes, 10 * shots + seed))

    def evaluate(self, data):
        tested = {
            name: SimpleNamespace(ap50=figure) for name, figure in self.ap50.items() if name in data.classes
        }
        return SimpleNamespace(by_class=tested)


def protocol(novel=("owl",), shots=(1, 3), seeds=range(3), testing=TESTING):
    return GeneralizedFewShot(TRAINING, testing, novel, shots=shots, seeds=seeds)


def test_mean_and_spread_over_seeds():
    results = protocol().run(Scripted(cat=80, dog=60, yak=0))
    figures = {key: (spread.mean, spread.std) for key, spread in results.summary()[3].items()}
    assert results.base_ap50_before == 70
    assert (figures["base_ap50"], figures["base_ap50_lost"], figures["novel_ap50"]) == (
        (69, 1),
        (1, 1),
        (31, 1),
    )
    assert "31.00 ± 1.00" in str(results)
    assert json.loads(json.dumps(results.to_dict()))["summary"][0]["novel_ap50"] == {"mean": 11, "std": 1}


def test_each_run_starts_from_the_base_and_is_reported_as_it_ends():
    base, heard = Scripted(cat=80), []
    protocol(seeds=[0, 1]).run(
        base,
        method="other",
        steps=7,
        on_run=lambda run: heard.append((run.shots, run.seed, len(base.lessons))),
    )
    assert heard == [(1, 0, 1), (1, 1, 2), (3, 0, 3), (3, 1, 4)]
    assert base.lessons == [(TRAINING, "other", 7)] * 4


def test_one_seed_has_no_spread():
    results = protocol(seeds=[0]).run(Scripted(cat=80))
    assert results.summary()[1]["novel_ap50"].std is None
    assert "±" not in str(results).splitlines()[1]


def test_a_base_from_another_domain_has_no_base_figures():
    results = protocol().run(Scripted(sofa=80))
    assert results.base_ap50_before is None
    assert results.to_dict()["summary"][0]["base_ap50"] is None
    assert str(results.runs[0]).startswith("1-shot, seed 0: novel AP50 10.00")
    assert str(results).splitlines()[1].split()[:4] == ["1", "-", "-", "11.00"]


def test_the_base_classes_are_all_the_others():
    assert protocol(novel=["OWL", "dog"]).base_classes == ["cat", "yak"]


def test_a_base_that_knows_a_novel_class_is_refused():
    with pytest.raises(BoxgraftError, match="already knows Owl"):
        protocol().run(Scripted(cat=80, Owl=50))


def test_a_base_needs_a_class_to_train_on():
    with pytest.raises(BoxgraftError, match="every class is novel"):
        _ = protocol(novel=TRAINING.classes, testing=dataset("test", TRAINING.classes)).base_classes


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"novel": []}, "at least one"),
        ({"novel": ["emu"]}, "'emu'; its training boxes: 0"),
        ({"shots": [1, 4]}, "4 shots are too many"),
        ({"novel": ["yak"]}, "no boxes in the test images"),
        ({"testing": Dataset([*TESTING, TRAINING[0]])}, "images in both: 1"),
    ],
)
def test_unsound_data_is_refused_before_training(settings, message):
    with pytest.raises(BoxgraftError, match=message):
        protocol(**settings)
