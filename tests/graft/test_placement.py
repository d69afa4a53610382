from copy import deepcopy
from dataclasses import replace

import pytest

from boxgraft import Detector


@pytest.fixture(scope="module")
def taught(tiny_detector, shapes):
    return tiny_detector.learn(shapes(["yellow"]), steps=20)


def widened(examples, share, name="yellow"):
    """Each box drawn wider by this share of its width."""
    return [
        (picture, [(x, y, min(right + share * (right - x), picture.width), bottom)], [name])
        for picture, [(x, y, right, bottom)], _ in examples
    ]


def proposers(detector):
    return len(detector.describe()["branches"])


def test_a_class_that_comes_back_with_loose_boxes_keeps_its_proposer(taught, shapes):
    again = taught.learn(widened(shapes(["yellow"], 3, seed=2), 0.4))
    assert proposers(again) == proposers(taught)
    assert again.evaluate(shapes(["yellow"], seed=1)).novel.ap50 > 90


@pytest.mark.parametrize(
    ("count", "share", "name"),
    [(7, 0.4, "yellow"), (3, 1.5, "yellow"), (3, 0.4, "sun")],
    ids=["more examples than before", "boxes that the proposer misses", "another class"],
)
def test_other_loose_lessons_get_a_proposer_of_their_own(taught, shapes, count, share, name):
    again = taught.learn(widened(shapes(["yellow"], count, seed=2), share, name))
    assert proposers(again) == proposers(taught) + 1


def test_look_alikes_share_a_domain_and_its_proposers(tiny_detector, shapes):
    examples, photos = shapes(["yellow"]), shapes(["yellow"], seed=1)
    model = tiny_detector.learn(examples, steps=0)._model
    blind = deepcopy(model.domains[0].proposers[0])
    blind.guess.bias.data[4] = -50
    old = Detector(replace(model, domains=(replace(model.domains[0], proposers=(blind,)),)))

    def recall(detector):
        return detector.evaluate(photos).by_class["yellow"].recall

    with_kin = old.learn([(picture, boxes, ["gold"]) for picture, boxes, _ in shapes(["#ffd000"])], steps=20)
    assert [domain["taught"] for domain in with_kin.describe()["domains"]] == [["yellow", "gold"]]
    assert recall(old) == 0
    assert recall(with_kin) == 100
    assert recall(with_kin.forget("gold")) == 0
    assert len(old.learn(shapes(["purple"]), steps=0).describe()["domains"]) == 2


def test_a_crowd_in_one_image_counts_as_the_root_of_its_size(tiny_detector, shapes):
    examples = [*shapes(["yellow"] * 4, 1), *shapes(["yellow"], 1, seed=1)]
    [taught] = tiny_detector.learn(examples, steps=0)._model.domains[0].classes.values()
    assert (taught.boxes, taught.examples.count) == (5, pytest.approx(3))


def test_a_class_with_a_low_pivot_takes_no_object_from_its_neighbour(tiny_detector, shapes):
    model = tiny_detector.learn(shapes(["yellow", "orange"]), effort="quick")._model
    [domain] = model.domains
    eager = domain.classes | {"orange": replace(domain.classes["orange"], pivot=1e-4)}
    detector = Detector(replace(model, domains=(replace(domain, classes=eager),)))
    for picture, *_ in shapes(["yellow"], 3, seed=1):
        assert "yellow" in detector.detect(picture).names
