"""The protocol's rules and arithmetic, on a detector whose figures are scripted."""

import json
from pathlib import Path
from types import SimpleNamespace
from unittest.mock import Mock

import numpy as np
import pytest

from boxgraft.benchmark import GeneralizedFewShot, Method
from boxgraft.data import Dataset, LabelledImage, sample_shots
from boxgraft.errors import BoxgraftError
from boxgraft.evaluation import count_boxes


def dataset(folder, names, count=3):
    """Images that each hold one box of each name."""
    boxes, flags = np.tile(np.float32([0, 0, 9, 9]), (len(names), 1)), np.zeros(len(names), bool)
    return Dataset(
        LabelledImage(Path(folder, f"{i}.jpg"), 9, 9, boxes, names, flags, flags) for i in range(count)
    )


TRAINING, TESTING = dataset("train", ["cat", "dog", "owl", "yak"]), dataset("test", ["cat", "dog", "owl"])


class Scripted:
    """Each known class loses `seed` points in a lesson, and each taught class scores 10 * shots + seed."""

    def __init__(self, lessons=None, **ap50):
        self.ap50, self.classes, self.lessons = ap50, list(ap50), [] if lessons is None else lessons

    def learn(self, data, classes, *, seed, **arguments):
        self.lessons.append(SimpleNamespace(data=data, classes=classes, known=self.classes, **arguments))
        kept = {name: figure - seed for name, figure in self.ap50.items()}
        boxes = count_boxes(data)
        return Scripted(self.lessons, **kept, **{name: 10 * boxes[name] + seed for name in classes})

    def evaluate(self, data):
        tested = {
            name: SimpleNamespace(ap50=figure, ap=figure / 2)
            for name, figure in self.ap50.items()
            if name in data.classes
        }

        def over(*names):
            mean = np.mean([self.ap50[name] for name in names])
            return SimpleNamespace(ap50=mean, ap=mean / 2, f1=mean - 2, best_f1=mean + 2)

        return SimpleNamespace(by_class=tested, over=over, diagnostics=None)


def protocol(novel=("owl",), shots=(1, 3), seeds=range(3), training=TRAINING, testing=TESTING, **choices):
    return GeneralizedFewShot(training, testing, novel, shots=shots, seeds=seeds, **choices)


def sources(images):
    return [image.source for image in images]


def test_mean_and_spread_over_seeds():
    results = protocol().run(Scripted(cat=80, dog=60, yak=0))
    figures = {key: (spread.mean, spread.std) for key, spread in results.summary()[3].items()}
    assert results.before.figures == {"base_ap50": 70, "base_ap": 35}
    assert (figures["base_ap"], figures["novel_ap"]) == ((34.5, 0.5), (15.5, 0.5))
    assert (figures["base_ap50"], figures["base_ap50_lost"], figures["novel_ap50"]) == (
        (69, 1),
        (1, 1),
        (31, 1),
    )
    assert (figures["novel_f1"], figures["novel_best_f1"]) == ((29, 1), (33, 1))
    assert "31.00 ± 1.00" in str(results)
    assert json.loads(json.dumps(results.to_dict()))["summary"][0]["novel_ap50"] == {"mean": 11, "std": 1}


def test_each_run_starts_from_the_base_and_is_reported_as_it_ends():
    base, heard = Scripted(cat=80), []
    protocol(seeds=[0, 1]).run(
        base,
        Method("finetune", "voc", {"cfa": True}, 7),
        on_run=lambda run: heard.append((run.shots, run.seed, len(base.lessons))),
    )
    assert heard == [(1, 0, 1), (1, 1, 2), (3, 0, 3), (3, 1, 4)]
    given = [
        (one.known, one.method, one.preset, one.settings, one.steps, one.base_data) for one in base.lessons
    ]
    assert given == [(["cat"], "finetune", "voc", {"cfa": True}, 7, None)] * 4


def test_the_effort_reaches_each_lesson_and_the_notes():
    results = protocol(seeds=[0]).run(base := Scripted(cat=80), Method(effort="quick"))
    assert [one.effort for one in base.lessons] == ["quick", "quick"]
    assert "graft, effort=quick" in str(results)


def test_one_seed_has_no_spread():
    results = protocol(seeds=[0]).run(Scripted(cat=80))
    assert results.summary()[1]["novel_ap50"].std is None
    assert "±" not in str(results).splitlines()[1]


def test_a_base_from_another_domain_has_no_base_figures():
    results = protocol().run(Scripted(sofa=80))
    assert not results.before.figures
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
        ({"base_data": "some"}, "choice is: none, held-out, shots"),
    ],
)
def test_unsound_data_is_refused_before_training(settings, message):
    with pytest.raises(BoxgraftError, match=message):
        protocol(**settings)


def test_one_class_at_a_time(tmp_path):
    base = Scripted(cat=80)
    results = protocol(["owl", "dog"], shots=[2], incremental=True).run(base)
    assert [(one.known, one.classes) for one in base.lessons[:3]] == [
        (["cat"], ["owl"]),
        (["cat", "owl"], ["dog"]),
        (["cat"], ["owl"]),
    ]
    steps = [(step["base_ap50"].mean, step["novel_ap50"].mean) for step in results.progress()[2]]
    assert steps == [(79, 21), (78, 20.5)]
    assert results.summary()[2]["base_ap50_lost"].mean == 2
    assert "owl    79.00 ± 1.00" in str(results)
    results.plot(tmp_path / "steps.svg")
    assert "+ dog" in (tmp_path / "steps.svg").read_text()
    with pytest.raises(BoxgraftError, match=r"\.png"):
        results.plot(tmp_path / "steps.json")


def test_held_out_images_never_train_the_base_and_serve_every_seed():
    training, base = dataset("train", TRAINING.classes, 200), Scripted(cat=80)
    held = protocol(shots=[3, 30], seeds=[0, 1], training=training, base_data="held-out")
    reserved = sources(sample_shots(training, ["cat", "dog", "yak"], 20, 0))
    assert sorted([*sources(held.base_training), *reserved]) == sorted(sources(training))
    held.run(base, "imprint")
    few, again, many, _ = (lesson.base_data for lesson in base.lessons)
    assert count_boxes(few) == {"cat": 3, "dog": 3, "yak": 3}
    assert sources(few) == sources(again)
    assert set(sources(few)) < set(reserved)
    assert sources(many) == reserved


def test_a_class_too_small_to_hold_out_is_refused():
    with pytest.raises(BoxgraftError, match="leaves none of 'cat'"):
        _ = protocol(base_data="held-out").base_training


def test_base_shots_cover_every_class_known_so_far():
    base = Scripted(cat=80)
    protocol(["owl", "dog"], [2], [0], base_data="shots", incremental=True).run(base, "finetune")
    first, second = (count_boxes(lesson.base_data) for lesson in base.lessons)
    assert (first, second) == ({"cat": 2, "yak": 2}, {"cat": 2, "yak": 2, "owl": 2})


@pytest.mark.parametrize(
    ("generator", "method", "forged"),
    [
        (0, Method("niff"), 1),
        (1, Method("niff"), 0),
        (1, Method("niff", forging={"steps": 3}), 1),
        (0, Method("niff", settings={"replay.source": "none"}), 0),
        (0, Method("finetune"), 0),
        (0, Method("finetune", settings={"replay.source": "generator"}), 1),
    ],
)
def test_the_generator_is_trained_once_if_it_is_needed(generator, method, forged):
    base, with_generator = Scripted(cat=80), Scripted(cat=80)
    base.describe, base.forge = lambda: {"generator_classes": generator}, Mock(return_value=with_generator)
    protocol().run(base, method)
    assert base.forge.call_count == forged
    assert len((with_generator if forged else base).lessons) == 6
