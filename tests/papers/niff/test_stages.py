import shutil

import pytest
import torch

import boxgraft
from boxgraft import BoxgraftError, Detector
from boxgraft.cli import run
from boxgraft.papers.niff import replay
from boxgraft.papers.niff.presets import Replay

QUICK = {"schedule.batch": 2, "loss.rois": 16, "loss.dropout": 0}


@pytest.fixture(scope="module")
def forged(tiny_rcnn):
    return tiny_rcnn.forge(steps=60)


@pytest.fixture(scope="module")
def yellow(shapes):
    return shapes(["yellow"], 4, seed=1)


@pytest.fixture(scope="module")
def taught(forged, yellow):
    return forged.learn(yellow, method="niff", steps=60, settings=QUICK)


def weights(detector):
    return detector._model.base.network.weights


def moved(before, after):
    """The first parts of the names of the layers whose old rows changed."""
    old, new = weights(before), weights(after)
    changed = [name for name in new if not torch.equal(old[name], new[name][: len(old[name])])]
    return {name.removeprefix("head.").split(".")[0] for name in changed}


def test_both_stages_run_after_the_base_images_are_deleted(tmp_path, monkeypatch, tiny_resnet, shapes):
    def written(name, examples):
        (folder := tmp_path / name).mkdir()
        rows = ["filename,class,xmin,ymin,xmax,ymax"]
        for number, (picture, boxes, names) in enumerate(examples):
            picture.save(folder / f"{number}.png")
            rows += [f"{number}.png,{name},{str(box)[1:-1]}" for box, name in zip(boxes, names, strict=True)]
        (folder / "labels.csv").write_text("\n".join(rows))
        return str(folder)

    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("BOXGRAFT_CACHE", str(tmp_path / "cache"))
    base, novel = written("base", shapes(["blue", "red"], 3)), written("novel", shapes(["yellow"], 2))
    small = ["--set", "design.short_side=64", "loss.rois=8", "--steps", "3"]
    assert run(["train", base, "--arch", "defrcn", "--backbone", str(tiny_resnet), "--out", "a", *small]) == 0
    shutil.rmtree(base)
    shutil.rmtree(tmp_path / "cache")
    assert run(["forge", "a", "--out", "b", "--steps", "3", "--plots", "plots"]) == 0
    assert run(["learn", novel, "--base", "b", "--method", "niff", "--steps", "2", "--out", "c"]) == 0
    final = Detector.load("c")
    assert (final.base_classes, final.taught_classes) == (["blue", "red"], ["yellow"])
    assert (tmp_path / "plots" / "training.png").read_bytes().startswith(b"\x89PNG")


def test_the_base_finds_its_classes(tiny_rcnn, shapes):
    assert tiny_rcnn.evaluate(shapes(["blue", "red"], 6, seed=9)).overall.ap50 > 50


def test_forged_features_come_to_pass_for_their_class_and_to_match_its_statistics(forged):
    rcnn = forged._model.base
    history = rcnn.forger.history
    assert history[0, 1] < 0.5 < 0.55 < history[-1, 1]
    rois = rcnn.forger.module(torch.zeros(64, dtype=torch.long), torch.Generator().manual_seed(0))
    features, recorded = rcnn.network.module.head(rois), rcnn.profiles["activation 0.act2"]
    assert recorded.divergence(0, features) < recorded.divergence(1, features) / 3


def test_niff_adds_a_class_and_keeps_the_old_ones(taught, shapes):
    scores = taught.evaluate(shapes(["blue", "red", "yellow"], 6, seed=9))
    assert scores.base.ap50 > 50
    assert scores.novel.recall > 0


def test_replay_is_what_keeps_the_old_classes_sure(forged, taught, yellow, shapes):
    plain = forged.learn(yellow, method="niff", steps=60, settings=QUICK | {"replay.source": "none"})
    test = shapes(["blue", "red"], 6, seed=9)
    with_replay, without = (one.evaluate(test).diagnostics for one in (taught, plain))
    assert with_replay.base.expected_accuracy > without.base.expected_accuracy


def test_it_can_learn_again_as_its_memory_covers_the_new_class(taught, shapes, tmp_path, same_detections):
    taught.save(tmp_path / "model")
    loaded = Detector.load(tmp_path / "model")
    assert same_detections(loaded, taught)
    assert {profile.means.shape[0] for profile in loaded._model.base.profiles.values()} == {3}
    assert loaded._model.base.profiles["logits"].means.shape == (3, 4)

    again = loaded.learn(shapes(["lime"], 2, seed=2), method="niff", steps=2, settings=QUICK)
    assert again.taught_classes == ["yellow", "lime"]
    old, new = loaded._model.base.forger, again._model.base.forger
    assert (old.classes, new.classes) == (2, 3)
    assert all(torch.equal(new.weights[name][: len(weight)], weight) for name, weight in old.weights.items())


def test_forgetting_a_tuned_class_hides_it(taught, yellow):
    assert "yellow" in taught.detect(yellow[0][0], 0).names
    without = taught.forget("yellow")
    assert (without.classes, without.taught_classes) == (["blue", "red"], [])
    assert "yellow" not in without.detect(yellow[0][0], 0).names


def test_calibration_touches_only_novel_scores(forged, taught, yellow, shapes):
    plain = forged.learn(yellow, method="niff", steps=60, settings=QUICK | {"calibrate": False})
    picture = shapes(["blue", "red", "yellow"], 1, seed=5)[0][0]
    on, off = taught.detect(picture, 0), plain.detect(picture, 0)
    assert on.only(["blue", "red"]).scores.tolist() == off.only(["blue", "red"]).scores.tolist()
    assert on.only("yellow").scores.tolist() != off.only("yellow").scores.tolist()


def test_an_ensemble_finds_what_only_the_base_network_still_knows(forged, yellow, shapes, tmp_path):
    ruinous = QUICK | {"schedule.rate": 0.2, "res5_pace": 1}
    test = shapes(["blue", "red"], 6, seed=9)
    alone = forged.learn(yellow, method="finetune", steps=40, settings=ruinous)
    forged.learn(yellow, method="finetune", steps=40, settings=ruinous | {"ensemble": True}).save(
        tmp_path / "m"
    )
    both = Detector.load(tmp_path / "m")
    assert both.evaluate(test).base.ap50 > alone.evaluate(test).base.ap50 + 15
    assert both.detect(test[0][0], 0).scores.max() <= 1


@pytest.mark.parametrize(
    ("settings", "still"),
    [
        ({"layers": "last"}, {"res4", "to_rpn", "rpn", "to_head", "res5"}),
        (
            {"layers": "last", "cosine": True, "new_rows": "imprint"},
            {"res4", "to_rpn", "rpn", "to_head", "res5"},
        ),
        ({"loss.roi_gradient": 0}, {"res4", "res5"}),
        ({"loss.roi_gradient": 1, "res5_pace": 1}, set()),
    ],
)
def test_only_the_chosen_layers_move(forged, yellow, shapes, settings, still):
    bold = QUICK | {"schedule.warm_up": 0, "schedule.rate": 0.1, "schedule.weight_decay": 0}
    kept = shapes(["blue", "red"], 4)
    tuned = forged.learn(yellow, method="finetune", steps=4, settings=bold | settings, base_data=kept)
    layers = {"res4", "to_rpn", "rpn", "to_head", "res5", "classifier", "regressor"}
    assert layers - moved(forged, tuned) == still


@pytest.mark.parametrize("measure", ["mewc", "ewc", "mas"])
def test_a_penalty_holds_the_weights_nearer_to_the_bases(forged, yellow, measure):
    importance = forged._model.base.importance[measure]
    name = "head.classifier.weight"
    strong = 5 / float(max(values.max() for values in importance.values()))

    def drift(weight):
        settings = QUICK | {"importance": measure, "importance_weight": weight, "schedule.warm_up": 0}
        tuned = forged.learn(yellow, method="finetune", steps=8, settings=settings)
        return (importance[name] * (weights(tuned)[name][:3] - weights(forged)[name]).square()).sum()

    assert drift(strong) < drift(0)


def test_the_mean_fisher_is_the_mean_of_the_full_one(tiny_rcnn):
    importance = tiny_rcnn._model.base.importance
    for name, values in importance["ewc"].items():
        assert values.shape == weights(tiny_rcnn)[name].shape
        assert float(importance["mewc"][name]) == pytest.approx(float(values.mean()), rel=1e-3)


@pytest.mark.parametrize(
    "settings",
    [
        {"design.shared_head": True},
        {"class_wise": False},
        {"watchers": "norms"},
        {"watchers": "activations"},
        {"cross_entropy": 0},
        {"optimiser": "sgd"},
        {"design.width": 4, "design.depth": 2, "design.kernel": 1, "design.noise": 10},
    ],
)
def test_each_comparison_of_stage_one_trains_another_generator(tiny_rcnn, settings):
    usual, other = (tiny_rcnn.forge(steps=2, settings=one)._model.base.forger for one in (None, settings))
    assert usual.fingerprint != other.fingerprint


@pytest.mark.parametrize(
    "settings",
    [{"cfa": False}, {"augment": False}, {"replay.source": "stored"}, {"distillation.confidence_as": "kl"}],
)
def test_each_comparison_of_stage_two_trains_another_network(forged, yellow, shapes, settings):
    kept = shapes(["blue", "red"], 2) if "replay.source" in settings else None
    usual = forged.learn(yellow, method="niff", steps=2, settings=QUICK)
    assert moved(
        usual, forged.learn(yellow, method="niff", steps=2, settings=QUICK | settings, base_data=kept)
    )


def test_base_shots_join_the_training_images(forged, yellow, shapes):
    tuned = forged.learn(yellow, method="finetune", steps=1, base_data=shapes(["blue"], 9))
    assert tuned.describe()["lessons"][0]["images"] == 4 + 4


def test_replay_is_fresh_and_complete_unless_it_is_told_otherwise(forged):
    rcnn = forged._model.base
    fresh, fixed = (replay.forged(rcnn, Replay(fixed=fixed), 5, 0) for fixed in (False, True))
    assert fresh(0)[1].tolist() == [0] * 5 + [1] * 5
    assert not torch.equal(fresh(0)[0], fresh(1)[0])
    assert torch.equal(fixed(0)[0], fixed(1)[0])
    subset = replay.forged(rcnn, Replay(features=2, classes=1), 5, 0)
    assert {tuple(subset(step)[1].tolist()) for step in range(20)} == {(0, 0), (1, 1)}


def test_the_pictures(forged, shapes, tmp_path):
    paths = forged.plot_forging(tmp_path, shapes(["blue", "red"], 3))
    assert [path.name for path in paths if path.stat().st_size] == ["training.png", "features.png"]


def test_a_graft_adds_a_class_and_leaves_no_trace(tiny_rcnn, shapes, same_detections):
    grafted = tiny_rcnn.learn(shapes(["purple"], 4))  # so small a network proposes nothing less familiar
    seen = grafted.evaluate(shapes(["purple"], 6, seed=9))
    assert seen.novel.at_threshold.right > 0
    assert seen.diagnostics.novel.expected_accuracy > 5 * seen.diagnostics.novel.expected_error
    assert grafted._model.base is tiny_rcnn._model.base
    assert same_detections(grafted.forget("purple"), tiny_rcnn)


def test_refusals_give_the_reason_and_the_way(tiny_rcnn, tiny_detector, tiny_backbone, tiny_resnet, yellow):
    grafted = tiny_rcnn.learn(yellow)
    for refused, reason in [
        (lambda: tiny_detector.forge(), "head is linear.*--method graft"),
        (lambda: tiny_detector.learn(yellow, method="niff"), "head is linear"),
        (lambda: grafted.learn(yellow, method="niff"), "yellow.*forget"),
        (lambda: tiny_rcnn.learn(yellow, method="niff", settings={"replay.source": "stored"}), "--base-data"),
        (lambda: tiny_rcnn.learn(yellow, method="niff", settings={"cfaa": 1}), "no setting 'cfaa'.* cfa,"),
        (lambda: tiny_rcnn.learn(yellow, method="niff", settings={"loss.dropout": 1}), "dropout can't be 1"),
        (lambda: tiny_rcnn.learn(yellow, method="niff", preset="vok"), "cpu, voc, coco"),
        (
            lambda: tiny_rcnn.learn(yellow, method="finetune", base_data=yellow),
            "no boxes of the base classes",
        ),
        (lambda: tiny_rcnn.learn(yellow, method="finetune", wrong=yellow), "examples alone"),
        (lambda: tiny_rcnn.learn(yellow, settings={"cfa": False}), "no setting 'cfa'"),
        (lambda: tiny_rcnn.plot_forging("unused"), "no generator"),
        (lambda: boxgraft.train(yellow, arch="defrcn", backbone=tiny_backbone), "use --arch dinov2"),
        (lambda: boxgraft.train(yellow, backbone=tiny_resnet), "use --arch defrcn"),
        (lambda: boxgraft.train(yellow, arch="defrcn", start=tiny_rcnn), "`expandable` preset"),
    ]:
        with pytest.raises(BoxgraftError, match=reason):
            refused()
