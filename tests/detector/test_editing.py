import pytest

import boxgraft
from boxgraft import BoxgraftError, Detector, cli


def named(examples, name):
    return [(picture, boxes, [name] * len(boxes)) for picture, boxes, _ in examples]


def boxes_of(detector, name):
    return sum(domain.classes[name].boxes for domain in detector._model.domains if name in domain.classes)


@pytest.fixture(scope="module")
def yellow(tiny_detector, shapes):
    return tiny_detector.learn(shapes(["yellow"]), wrong=named(shapes(["#ffd000"], 1), "yellow"))


@pytest.fixture(scope="module")
def purple(tiny_detector, shapes):
    return tiny_detector.learn(shapes(["purple"]))


@pytest.mark.parametrize(("old", "new"), [("yellow", "sun"), ("YELLOW", "Yellow"), ("red", "cherry")])
def test_renaming_changes_the_name_alone(yellow, shapes, tmp_path, old, new):
    picture = shapes(["yellow", "red"], 1, seed=3)[0][0]
    yellow.rename(old, new).save(tmp_path / "model")
    renamed, before = Detector.load(tmp_path / "model"), yellow.detect(picture, 0)
    after = renamed.detect(picture, 0)
    assert after.names == [new if name == old.lower() else name for name in before.names]
    assert after.scores.tolist() == before.scores.tolist()
    assert renamed.rename(new, old.lower()).describe() == yellow.describe()


def test_renaming_to_a_name_that_is_taken_makes_one_class(yellow, purple, shapes):
    one = yellow.merge(purple).rename("purple", "Yellow")
    assert (one.taught_classes, boxes_of(one, "yellow")) == (["yellow"], 12)
    assert one.detect(shapes(["yellow", "purple"], 1, seed=3)[0][0]).names == ["yellow"] * 2


@pytest.mark.parametrize(
    ("old", "new", "reason"),
    [("cow", "ox", "no class cow"), ("red", "Blue", "both classes"), ("red", " ", "name")],
)
def test_a_wrong_renaming_is_refused(yellow, old, new, reason):
    with pytest.raises(BoxgraftError, match=reason):
        yellow.rename(old, new)


def test_a_merged_model_is_as_good_as_one_taught_in_turn(yellow, purple, shapes):
    test = shapes(["yellow", "purple", "red"], seed=1)
    merged, in_turn = yellow.merge(purple), yellow.learn(shapes(["purple"]))
    assert merged.describe()["corrected_classes"] == ["yellow"]
    assert merged.evaluate(test).overall.f1 == pytest.approx(in_turn.evaluate(test).overall.f1, abs=2)
    assert merged.evaluate(test).novel.f1 > 90


def test_one_name_in_both_is_one_class(yellow, tiny_detector, shapes):
    merged = yellow.merge(tiny_detector.learn(named(shapes(["yellow"], 3, seed=2), " YELLOW")))
    assert (merged.taught_classes, len(merged._model.domains), boxes_of(merged, "yellow")) == (
        ["yellow"],
        1,
        9,
    )


def test_what_both_inherited_counts_once(yellow, shapes, same_detections):
    assert same_detections(yellow.merge(yellow), yellow)
    merged = yellow.merge(yellow.learn(shapes(["purple"])))
    assert (boxes_of(merged, "yellow"), len(merged.describe()["lessons"])) == (6, 2)


def test_different_bases_are_refused_with_the_reason(yellow, tiny_detector, tiny_backbone, shapes):
    for other, reason in [
        (Detector.load(), "backbones differ"),
        (boxgraft.train(shapes(["blue", "red"], 2), backbone=tiny_backbone, steps=1), "trained apart"),
        (tiny_detector.learn(shapes(["lime"], 1), method="imprint", steps=0), "imprinting.*lime"),
        (tiny_detector.rename("red", "cherry"), "renamed"),
        ("theirs.safetensors", "takes a Detector"),
    ]:
        with pytest.raises(BoxgraftError, match=reason):
            yellow.merge(other)


def test_the_commands(yellow, purple, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    yellow.save("a.safetensors")
    purple.save("b.safetensors")
    assert cli.run(["merge", "a.safetensors", "b.safetensors", "--out", "a.safetensors"]) == 0
    assert cli.run(["rename", "a.safetensors", "purple", "plum", "--out", "a.safetensors"]) == 0
    assert cli.run(["rename", "a.safetensors", "plum", "yellow", "--out", "a.safetensors"]) == 1
    assert cli.run(["info", "a.safetensors"]) == 0
    date = purple.describe()["lessons"][0]["date"]
    assert ["plum", date, "6", "6", "graft", "100"] in [
        line.split() for line in capsys.readouterr().out.splitlines()
    ]
