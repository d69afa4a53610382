"""The main job, on a miniature detector that knows blue and red discs."""

from dataclasses import replace

import numpy as np
import pytest
import torch
from PIL import Image, ImageOps

import boxgraft
from boxgraft import BoxgraftError, Detector


def same(a, b):
    return a.names == b.names and np.array_equal(a.xyxy, b.xyxy) and np.array_equal(a.scores, b.scores)


def best(detector, picture, name):
    return float(detector.detect(picture, 0, [name]).scores.max(initial=0))


@pytest.fixture(scope="module")
def taught(tiny_detector, shapes):
    return tiny_detector.learn(shapes(["yellow"]))


@pytest.fixture(scope="module")
def picture(shapes):
    return shapes(["blue", "red", "yellow"], 1, seed=5)[0][0]


def test_a_new_class_is_found_and_the_old_are_kept(tiny_detector, taught, shapes):
    test = shapes(["blue", "red", "yellow"], seed=1)
    before, after = tiny_detector.evaluate(test), taught.evaluate(test)
    assert (tiny_detector.classes, taught.classes) == (["blue", "red"], ["blue", "red", "yellow"])
    assert after.base.ap50 >= before.base.ap50 > 90
    assert after.novel.ap50 > 90
    assert [(row.name, row.boxes) for row in taught.report.classes] == [("yellow", 6)]


def test_each_object_gets_one_label(taught, picture):
    assert sorted(taught.detect(picture).names) == ["blue", "red", "yellow"]


def test_teaching_again_leaves_the_base_alone(taught, shapes):
    again = taught.learn(shapes(["lime"]))
    assert again._model.base is taught._model.base
    assert again.evaluate(shapes(["lime", "yellow"], seed=1)).novel.ap50 > 90


def test_forgetting_the_last_lesson_undoes_it_exactly(tiny_detector, taught, shapes, picture):
    again = taught.learn(shapes(["lime"]), steps=2)
    assert len(again.describe()["branches"]) == len(taught.describe()["branches"]) + 1
    assert same(again.forget("lime").detect(picture, 0), taught.detect(picture, 0))
    assert same(again.forget("Yellow", "lime").detect(picture, 0), tiny_detector.detect(picture, 0))
    assert again.forget("yellow", "lime").describe() == tiny_detector.describe()


def test_forgetting_an_earlier_branch_keeps_a_later_one(tiny_detector, shapes):
    both = tiny_detector.learn(shapes(["yellow"]), steps=2).learn(shapes(["lime"]), steps=10)
    later = both.forget("yellow")
    assert [branch["taught"] for branch in later.describe()["branches"]] == [[], ["lime"]]
    assert later.evaluate(shapes(["lime"], seed=1)).novel.ap50 > 90


def test_a_forgotten_base_class_is_hidden_and_others_are_untouched(taught, picture):
    hidden = taught.forget("red")
    assert hidden.classes == ["blue", "yellow"]
    assert same(hidden.detect(picture, 0), taught.detect(picture, 0, ["blue", "yellow"]))


def test_more_examples_add_to_a_class_in_any_spelling(taught, shapes):
    more = [(picture, boxes, [" YELLOW"]) for picture, boxes, _ in shapes(["cyan"])]
    refined = taught.learn(more)
    assert refined.classes == taught.classes
    assert sum(domain.classes["yellow"].boxes for domain in refined._model.domains) == 12
    for colour in ("yellow", "cyan"):
        assert refined.detect(shapes([colour], 1, seed=3)[0][0]).names == ["yellow"]


def test_a_base_class_is_learned_only_where_the_base_misses_it(tiny_detector, shapes):
    mixed = tiny_detector.learn(shapes(["red", "yellow"]))
    assert mixed.taught_classes == ["yellow"]
    assert "left alone: red" in mixed.report.notes[0]
    with pytest.raises(BoxgraftError, match=r"only base classes.*finds already"):
        tiny_detector.learn(shapes(["red"]))
    assert tiny_detector.learn(shapes(["red"]), classes="red").taught_classes == ["red"]
    widened = tiny_detector.learn([(picture, boxes, ["red"]) for picture, boxes, _ in shapes(["lime"])])
    assert widened.classes == tiny_detector.classes
    assert widened.detect(shapes(["red", "lime"], 1, seed=3)[0][0]).names == ["red", "red"]


def test_unboxed_instances_are_not_learned_as_background(tiny_detector, shapes):
    one_of_three = [(picture, boxes[:1], names[:1]) for picture, boxes, names in shapes(["yellow"] * 3)]
    assert tiny_detector.learn(one_of_three).detect(one_of_three[0][0]).names == ["yellow"] * 3


@pytest.mark.parametrize("discs", [1, 3])
def test_pictures_that_were_skipped_do_not_unteach_a_class(tiny_detector, shapes, discs):
    examples = shapes(["yellow"] * discs, 9)
    boxed = [(picture, boxes[:1], names[:1]) for picture, boxes, names in examples[:5]]
    taught = tiny_detector.learn(boxed + [(picture, [], []) for picture, _, _ in examples[5:]])
    assert taught.detect(examples[-1][0]).names == ["yellow"] * discs
    assert "taken as unlabelled" in taught.report.notes[0]


def test_two_skipped_pictures_among_complete_labels_change_no_score(tiny_detector, shapes):
    examples, other = shapes(["yellow"], 8), shapes(["yellow"], 1, seed=3)[0][0]
    alone = tiny_detector.learn(examples[:6])
    taught = tiny_detector.learn(examples[:6] + [(picture, [], []) for picture, _, _ in examples[6:]])
    assert "taken as unlabelled: 2" in taught.report.notes[0]
    assert taught.report.f1 == alone.report.f1
    for picture in (other, examples[-1][0]):
        assert best(taught, picture, "yellow") == pytest.approx(best(alone, picture, "yellow"), abs=0.05)


def test_empty_pictures_among_complete_labels_give_hard_negatives(tiny_detector, taught, shapes):
    pictures = [picture for picture, _, _ in shapes(["#ffd000"], 3, seed=4)]
    careful = tiny_detector.learn(shapes(["yellow"]) + [(picture, [], []) for picture in pictures[:2]])
    assert best(careful, pictures[2], "yellow") < 0.5 < best(taught, pictures[2], "yellow")


@pytest.mark.parametrize(("name", "lookalike"), [("yellow", "#ffd000"), ("red", "#ff3050")])
def test_a_box_marked_wrong_goes_and_the_class_stays(taught, shapes, name, lookalike):
    wrong = [(picture, boxes, [name]) for picture, boxes, _ in shapes([lookalike], 2)]
    corrected = taught.learn(wrong=wrong)
    other = shapes([lookalike], 1, seed=3)[0][0]
    assert best(corrected, other, name) < 0.5 < best(taught, other, name)
    assert best(corrected, shapes([name], 1, seed=3)[0][0], name) > 0.5


def test_a_base_object_that_a_graft_took_gets_its_name_back(tiny_detector, shapes):
    def named(colour, name):
        return [(picture, boxes, [name]) for picture, boxes, _ in shapes([colour])]

    greedy, picture = tiny_detector.learn(named("#ff2000", "scarlet")), shapes(["red"], 1, seed=3)[0][0]
    corrected = greedy.learn(wrong=named("red", "scarlet"))
    assert corrected.detect(picture).names == ["red"]
    assert best(corrected, picture, "red") > best(greedy, picture, "red") + 0.05


def test_examples_overrule_an_earlier_correction(taught, shapes):
    golden = [(picture, boxes, ["yellow"]) for picture, boxes, _ in shapes(["#ffd000"])]
    assert taught.learn(wrong=golden).learn(golden).detect(golden[0][0]).names == ["yellow"]


def test_small_objects_are_found_in_a_far_wider_scene(tiny_detector, shapes):
    def padded(picture):  # the discs become small in their pictures
        return ImageOps.expand(picture, (0, 0, 80, 60), "grey")

    taught = tiny_detector.learn([(padded(picture), *labels) for picture, *labels in shapes(["yellow"])])
    scene, boxes = Image.new("RGB", (960, 720), "grey"), []
    for number, (picture, [box], _) in enumerate(shapes(["yellow"], 16, seed=1)):
        corner = (number % 4 * 240, number // 4 * 180)
        scene.paste(picture, corner)
        boxes.append(np.add(box, corner * 2))
    assert taught.evaluate([(scene, boxes, ["yellow"] * 16)]).novel.ap50 > 85


def test_a_class_on_a_fine_scale_is_found_in_a_close_up(tiny_detector, shapes):
    model = tiny_detector.learn(shapes(["yellow"]), steps=20)._model
    fine = Detector(replace(model, domains=(replace(model.domains[0], scale=24576),)))
    close_ups = [
        (picture.crop((x - 20, y - 4, right + 20, low + 4)), [(20, 4, right - x + 20, low - y + 4)], names)
        for picture, [(x, y, right, low)], names in shapes(["yellow"], 3, seed=1)
    ]
    without = Detector(replace(model, domains=(replace(fine._model.domains[0], close_ups=False),)))
    scores = [one.evaluate(close_ups, threshold=0.3).novel for one in (fine, without)]
    assert [one.at_threshold.recall for one in scores] == [100, 0]


def test_an_empty_picture_corrects_taught_classes_only(tiny_detector, taught, shapes):
    picture = shapes(["#ffd000", "red"], 1)[0][0]
    assert sorted(taught.detect(picture).names) == ["red", "yellow"]
    assert taught.learn([(picture, [], [])]).detect(picture).names == tiny_detector.detect(picture).names


def test_a_seed_gives_one_model_and_global_randomness_is_untouched(tiny_detector, shapes, picture):
    state = torch.get_rng_state()
    a, b, c = (tiny_detector.learn(shapes(["yellow"]), shots=2, seed=seed, steps=2) for seed in (1, 1, 2))
    assert a.report.classes[0].boxes == 2
    assert same(a.detect(picture, 0), b.detect(picture, 0))
    assert not same(a.detect(picture, 0), c.detect(picture, 0))
    assert torch.equal(state, torch.get_rng_state())


def test_a_path_an_image_and_an_array_are_the_same(taught, picture, tmp_path):
    picture.save(tmp_path / "picture.png")
    first, *others = taught.detect_all([picture, tmp_path / "picture.png", np.array(picture.convert("RGBA"))])
    assert len(first) == 3
    assert all(same(first, other) for other in others)


def test_a_threshold_only_cuts_the_list(taught, picture):
    everything = taught.detect(picture, 0)
    assert everything.scores.min() >= 0.02
    for threshold in (0.1, 0.3, 0.6):
        found, expected = taught.detect(picture, threshold), everything[everything.scores >= threshold]
        assert found.names == expected.names
        # Fewer boxes are refined, and a matrix product rounds by its shape.
        assert found.xyxy == pytest.approx(expected.xyxy, abs=1e-3)
        assert found.scores == pytest.approx(expected.scores, abs=1e-5)


def test_learning_works_inside_inference_mode(tiny_model, shapes):
    with torch.inference_mode():
        assert Detector.load(tiny_model).learn(shapes(["yellow"]), steps=2).taught_classes == ["yellow"]


def test_detect_all_takes_one_image_at_a_time(taught, picture):
    images = iter([picture] * 3)
    next(taught.detect_all(images))
    assert len(list(images)) == 2


@pytest.mark.parametrize(
    ("size", "box"),
    [
        ((3, 3), (0, 0, 3, 3)),
        ((900, 5), (3, 1, 40, 4)),
        ((64, 64), (0, 0, 64, 64)),
        ((600, 600), (7, 7, 8, 8)),
    ],
)
def test_odd_examples_on_blank_pictures_give_finite_weights(
    tiny_backbone, tiny_detector, size, box, tmp_path
):
    data = [(Image.new("RGB", size), [box], ["speck"])]
    for detector in (
        tiny_detector.learn(data, steps=2),
        boxgraft.train(data, backbone=tiny_backbone, steps=2),
    ):
        detector.save(tmp_path / "finite", overwrite=True)
        assert np.isfinite(detector.detect(data[0][0], 0).scores).all()


@pytest.mark.parametrize(
    ("call", "reason"),
    [
        (lambda d, data: d.learn(), "nothing to learn"),
        (lambda d, data: d.learn([(data[0][0], [], [])]), "nothing to learn"),
        (lambda d, data: d.learn(data, classes=["cow"]), "no boxes of cow"),
        (lambda d, data: d.learn(data, classes=[3]), "names"),
        (lambda d, data: d.learn(data, effort="huge"), "quick, auto, thorough"),
        (lambda d, data: d.learn(data, settings={"head.ridge": 1}), "no setting"),
        (lambda d, data: Detector.load(host=d), "can't be a host"),
        (lambda d, data: d.learn(data, shots=0), "shots"),
        (lambda d, data: d.learn(data, method="magic"), "graft"),
        (lambda d, data: d.learn(wrong=data), "lacks: yellow"),
        (lambda d, data: d.forget("cow"), "no class cow"),
        (lambda d, data: d.detect(data[0][0], threshold=50), "from 0 to 1"),
        (lambda d, data: d.detect(data[0][0], classes=["cow"]), "no class cow"),
        (lambda d, data: d.detect_all("photos"), "several images"),
        (lambda d, data: boxgraft.train(data, arch="yolo"), "dinov2"),
        (lambda d, data: boxgraft.train(data, classes=["cow"]), "no class cow"),
    ],
)
def test_mistakes_are_named(tiny_detector, shapes, call, reason):
    with pytest.raises(BoxgraftError, match=reason):
        call(tiny_detector, shapes(["yellow"], 1))


def test_dropped_labels_are_told_of(tiny_detector, shapes):
    [(picture, boxes, names)] = shapes(["red"], 1)
    with pytest.warns(UserWarning, match="repeated boxes"):
        tiny_detector.evaluate([(picture, boxes * 2, names * 2)])


def test_forgetting_gives_back_the_starter_bit_for_bit():
    from boxgraft.demo import LESSONS, sample_photos

    starter, photos = Detector.load(), sample_photos()
    taught = starter.learn([(photos["coins"], LESSONS["coin"][1], ["coin"] * 3)], steps=3)
    for title in ("coins", "astronaut"):
        assert same(taught.forget("coin").detect(photos[title], 0), starter.detect(photos[title], 0))
    assert not same(taught.detect(photos["coins"], 0), starter.detect(photos["coins"], 0))


def test_a_class_id_is_the_same_in_every_picture(tiny_detector, shapes):
    for number, colour in enumerate(tiny_detector.classes):
        found = tiny_detector.detect(shapes([colour], 1)[0][0], 0).only(colour)[:1]
        assert found.to_supervision().class_id.tolist() == [number]
