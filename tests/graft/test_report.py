import numpy as np
import torch

from boxgraft import load_dataset
from boxgraft.graft.examples import KEPT, Examples
from boxgraft.inference.domain import calibrated


def named(examples, name):
    return [(picture, boxes, [name] * len(boxes)) for picture, boxes, _ in examples]


def test_each_fold_gets_its_share_of_each_class_and_a_lone_example_is_kept(shapes):
    images = load_dataset([*shapes(["yellow"], 6), *shapes(["lime"], 3, 1), *shapes(["purple"], 1, 2)])
    examples = Examples.of(
        images, {"lime": 3, "purple": 1, "yellow": 6}, (), torch.Generator().manual_seed(0)
    )
    folds = np.concatenate(examples.folds)
    assert (sorted(folds[:6]), sorted(folds[6:9]), folds[9]) == ([0, 0, 1, 1, 2, 2], [0, 1, 2], KEPT)
    assert not examples.held_out(0).keys() & examples.without(0).keys()


def test_the_boxes_of_a_lone_image_are_held_out_one_by_one(shapes):
    examples = Examples.of(load_dataset(shapes(["yellow"] * 3, 1)), {"yellow": 3}, (), torch.Generator())
    assert examples.held_out(0)[0].ignored.tolist() == [False, True, True]
    assert examples.without(0)[0].ignored.tolist() == [True, False, False]


def test_examples_that_were_taught_before_are_not_held_out(tiny_detector, shapes):
    first = tiny_detector.learn(shapes(["yellow"]))
    again = first.learn(shapes(["yellow"]))
    assert (first.report.f1, first.report.classes[0].held_out) == (100, 1)
    assert (again.report.f1, again.report.classes[0].held_out) == (None, None)
    assert [lesson["held_out"] for lesson in again.describe()["lessons"]] == [{"yellow": 100}, {}]


def test_what_the_proposer_misses_is_in_the_report(tiny_detector, shapes):
    strips = [
        (picture, [(2, 2 + 9 * n, 150, 6 + 9 * n)], ["strip"]) for n, (picture, *_) in enumerate(shapes([]))
    ]
    assert tiny_detector.learn(strips, steps=0).report.classes[0].held_out == 0


def test_an_earlier_class_that_is_hurt_gets_a_row(tiny_detector, shapes):
    taught = tiny_detector.learn(shapes(["yellow"]))
    hurt = taught.learn(named(shapes(["yellow"], 9, seed=1), "twin"), effort="quick").report.classes
    assert [(row.name, row.boxes, row.confused_with) for row in hurt] == [
        ("twin", 9, "yellow"),
        ("yellow", 0, "twin"),
    ]
    assert [row.name for row in taught.learn(shapes(["purple"])).report.classes] == ["purple"]


def test_calibration_moves_the_pivot_to_the_default_threshold_and_keeps_the_order():
    scores = calibrated(torch.tensor([0, 0.1, 0.3, 0.8, 1]), torch.tensor(0.3))
    assert torch.allclose(scores[[0, 2, 4]], torch.tensor([0, 0.5, 1]))
    assert (scores.diff() > 0).all()
