from dataclasses import replace
from functools import partial

import pytest
import torch

from boxgraft import Detector, progress
from boxgraft.graft import adapting
from boxgraft.graft.held_out import HeldOut

BRIEF = {
    "adapting.steps": 10,
    "adapting.settling_steps": 4,
    "adapting.thorough_cycles": 1,
    "adapting.rank": 4,
    "adapting.tolerance": 100,
}


def adapted(detector):
    return [domain["adapted"] for domain in detector.describe()["domains"]]


@pytest.fixture(scope="module")
def frozen(tiny_detector, shapes):
    return tiny_detector.learn(shapes(["yellow"]))


@pytest.fixture(scope="module")
def taught(frozen, shapes):
    return frozen.learn(shapes(["purple"]), effort="thorough", settings=BRIEF | {"placing.related": 1})


def test_an_adapted_domain_finds_its_class_and_survives_its_file(taught, shapes, tmp_path, same_detections):
    assert adapted(taught) == [False, True]
    assert all(up.any() for up, _ in taught._model.domains[1].adapter.factors.values())
    assert taught.evaluate(shapes(["purple", "yellow"], seed=1)).novel.f1 > 90
    taught.save(tmp_path / "model")
    assert same_detections(Detector.load(tmp_path / "model"), taught)


def test_an_adapted_domain_ignores_what_the_frozen_backbone_takes_for_something_else(taught, shapes):
    model, picture = taught._model, shapes(["purple"], 1, seed=3)[0][0]
    purple, background = model.domains[1].classes["purple"], model.base.statistics.background.mean

    def names(frozen_mean):
        domain = replace(model.domains[1], classes={"purple": replace(purple, frozen_mean=frozen_mean)})
        return Detector(replace(model, domains=(domain,))).detect(picture, 0, "purple").names

    frozen = taught.forget("purple").learn(shapes(["purple"]), effort="quick")._model.domains[-1]
    assert purple.frozen_mean @ frozen.classes["purple"].look > 0.9
    assert names(purple.frozen_mean)
    assert not names(background.lerp(purple.frozen_mean, 100))


def test_no_other_class_sees_the_adapter(frozen, taught, same_detections):
    assert same_detections(taught.forget("purple"), frozen)


def test_a_later_lesson_shares_the_adapter(taught, shapes):
    again = taught.learn(shapes(["purple"], 3, seed=2))
    assert adapted(again) == [False, True]
    assert again._model.domains[1].adapter is taught._model.domains[1].adapter
    assert again._model.domains[1].classes["purple"].boxes == 9


def test_a_lesson_that_teaches_a_domain_anew_goes_on_from_its_adapter(taught, shapes):
    idle = BRIEF | {"adapting.rate": 0, "adapting.strength": 1}
    again = taught.learn(shapes(["purple"], 7, seed=2), effort="thorough", settings=idle)
    assert "The backbone was adapted" in again.report.notes[0]
    assert [domain.adapter for domain in again._model.domains] == [None, taught._model.domains[1].adapter]


def test_an_adapted_class_can_be_corrected(taught, shapes):
    other = shapes(["#900070"], 1, seed=3)[0][0]
    corrected = taught.learn(
        wrong=[(picture, boxes, ["purple"]) for picture, boxes, _ in shapes(["#900070"], 2)]
    )
    assert [len(one.detect(other, classes="purple")) for one in (taught, corrected)] == [1, 0]
    assert len(corrected.detect(shapes(["purple"], 1, seed=3)[0][0], classes="purple")) == 1


@pytest.mark.parametrize(
    ("effort", "poor", "wanted"), [("quick", True, False), ("auto", False, False), ("auto", True, True)]
)
def test_auto_adapts_only_a_poor_lesson(tiny_detector, shapes, monkeypatch, effort, poor, wanted):
    monkeypatch.setattr(HeldOut, "clearly_below", lambda *_: poor)
    assert adapted(tiny_detector.learn(shapes(["yellow"]), effort=effort, settings=BRIEF)) == [wanted]


@pytest.mark.parametrize(
    ("pictures", "effort", "wanted"), [(6, "auto", False), (6, "thorough", True), (1, "auto", True)]
)
def test_auto_leaves_varied_pictures_alone(tiny_detector, shapes, monkeypatch, pictures, effort, wanted):
    monkeypatch.setattr(HeldOut, "clearly_below", lambda *_: True)
    examples, strict = shapes(["yellow"] * 3, pictures), BRIEF | {"adapting.varied": 1}
    assert adapted(tiny_detector.learn(examples, effort=effort, settings=strict)) == [wanted]


def test_labels_that_cannot_be_told_apart_are_poor_and_clear_ones_are_not(frozen, tiny_detector, shapes):
    twins = [(picture, boxes, ["one", "other"]) for picture, boxes, _ in shapes(["yellow"] * 2, 9)]
    muddled = tiny_detector.learn(twins, settings=BRIEF)
    assert muddled.report.f1 < 80
    assert (adapted(frozen), adapted(muddled)) == ([False], [True])


def test_the_frozen_lesson_is_kept_if_adapting_does_harm(frozen, tiny_detector, shapes, same_detections):
    ruinous = BRIEF | {"adapting.rate": 30, "adapting.tolerance": 5}
    kept = tiny_detector.learn(shapes(["yellow"]), effort="thorough", settings=ruinous)
    assert "did not help" in kept.report.notes[0]
    assert same_detections(kept, frozen)


@pytest.mark.parametrize(("cycle", "wanted"), [("1 of 2", False), ("2 of 2", True)])
def test_an_interruption_keeps_the_best_model_so_far(tiny_detector, shapes, monkeypatch, cycle, wanted):
    def interrupt(title, done, total):
        if cycle in title and done == 2:
            raise KeyboardInterrupt

    monkeypatch.setattr(HeldOut, "accuracy", 100)
    token = progress.watcher.set(interrupt)
    try:
        stopped = tiny_detector.learn(shapes(["yellow"]), effort="thorough", settings=BRIEF)
    finally:
        progress.watcher.reset(token)
    assert "stopped early" in stopped.report.notes[0]
    assert adapted(stopped) == [wanted]
    assert stopped.detect(shapes(["yellow"], 1, seed=3)[0][0]).names == ["yellow"]


def test_a_domain_is_not_adapted_away_from_under_its_other_classes(frozen, shapes):
    gold = [(picture, boxes, ["gold"]) for picture, boxes, _ in shapes(["#ffd000"])]
    both = frozen.learn(gold, effort="thorough", settings=BRIEF)
    assert adapted(both) == [False]
    assert "teach them all in one lesson" in both.report.notes[0]


def test_a_seed_gives_one_adapter(frozen, taught, shapes):
    again = frozen.learn(shapes(["purple"]), effort="thorough", settings=BRIEF | {"placing.related": 1})
    assert again._model.domains[1].adapter == taught._model.domains[1].adapter


def changes(detector):
    return torch.cat(
        [(up @ down).flatten() for up, down in detector._model.domains[0].adapter.factors.values()]
    )


def test_thorough_goes_on_from_what_auto_gives(tiny_detector, shapes, monkeypatch):
    def interrupt(title, done, total):
        if "3 of 3" in title:
            raise KeyboardInterrupt

    monkeypatch.setattr(HeldOut, "clearly_below", lambda *_: True)
    teach = partial(tiny_detector.learn, shapes(["yellow"]), settings=BRIEF | {"adapting.thorough_cycles": 2})
    auto, whole = teach(), teach(effort="thorough")
    with progress.watcher.set(interrupt):
        stopped = teach(effort="thorough")
    assert torch.equal(changes(stopped), changes(auto))
    assert not torch.equal(changes(whole), changes(auto))


def test_an_adapter_keeps_only_a_share_of_its_change(tiny_detector, shapes):
    full, half = (
        changes(tiny_detector.learn(shapes(["yellow"]), effort="thorough", settings=BRIEF | kept))
        for kept in ({"adapting.strength": 1}, {"adapting.strength": 0.5})
    )
    assert float(half @ full / (full @ full)) == pytest.approx(0.5, abs=0.01)


def test_incomplete_labels_are_adapted_to_on_a_scale_of_their_own(tiny_detector, shapes, monkeypatch):
    scale = 2 * tiny_detector._model.base.scale
    monkeypatch.setattr(adapting, "_scale", lambda *_: scale)
    halved = [(picture, boxes[:1], names[:1]) for picture, boxes, names in shapes(["yellow"] * 3, 9)]
    taught = tiny_detector.learn(halved, effort="thorough", settings=BRIEF)
    assert any("unboxed" in note for note in taught.report.notes)
    assert (adapted(taught), taught._model.domains[0].scale) == ([True], scale)
    assert taught.evaluate(shapes(["yellow"] * 3, seed=1)).novel.ap50 > 80


def test_asking_for_some_classes_runs_only_their_domains(taught, shapes):
    model = taught._model
    broken = Detector(
        replace(model, domains=(replace(model.domains[0], proposers=(None,)), model.domains[1]))
    )
    assert broken.detect(shapes(["purple", "yellow"], 1, seed=3)[0][0], classes="purple").names == ["purple"]
