import re
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import torch

from boxgraft import BoxgraftError, Detector
from boxgraft.inference.model import Correction
from boxgraft.inference.vit_base import VitBase


def renamed(examples, name):
    return [(image, boxes, [name] * len(boxes)) for image, boxes, _ in examples]


@pytest.fixture
def scales(monkeypatch):
    """Those at which the backbone has run."""
    seen, view_of = [], VitBase.view
    monkeypatch.setattr(VitBase, "view", lambda *given: seen.append(given[2]) or view_of(*given))
    return seen


def test_a_host_alone_is_untouched_and_runs_no_backbone(discs, hosted, picture, scales):
    host, image = discs({"blue": "Blue", "green": "ball"}), picture("blue", "green", "red")
    detector = hosted(host)
    found = detector.detect(image)
    assert detector.classes == detector.base_classes == found.names == ["Blue", "ball"]
    assert np.array_equal(found.xyxy, host.detect(image)[0])
    assert len(detector.detect(image, 0.95)) == len(detector.detect(picture("red"))) == 0
    assert not scales


def test_an_object_alone_stands_on_the_starter(discs):
    assert Detector.load(discs({"blue": "sofa"})).classes == ["sofa"]


def test_a_taught_class_takes_its_objects_and_leaves_the_hosts(discs, hosted, shapes, picture):
    host, image = discs({"blue": "blue", "yellow": "blue"}, 0.99), picture("blue", "yellow", "red")
    detector = hosted(host)
    taught = detector.learn(shapes(["yellow"]))
    assert host.runs == 0
    assert detector.detect(image).names == ["blue", "blue"]
    assert taught.detect(image).names == ["blue", "yellow"]
    assert np.array_equal(taught.detect(image).xyxy[0], host.detect(image)[0][0])
    assert taught.detect(image, 0.98).names == ["blue"]
    assert "red" not in taught.detect(image, 0).names
    assert taught.forget("yellow").describe() == detector.describe()
    assert taught.forget("yellow").detect(image).names == ["blue", "blue"]


@pytest.mark.parametrize(("score", "winner"), [(1.0, "ball"), (0.55, "yellow")])
def test_a_class_with_no_row_yields_only_as_far_as_the_host_doubts(
    discs, hosted, shapes, picture, monkeypatch, score, winner
):
    monkeypatch.setattr("boxgraft.inference.pipeline.UNWEIGHED", 1.0)
    taught = hosted(discs({"yellow": "ball"}, score)).learn(shapes(["yellow"]))
    assert taught.detect(picture("yellow")).names == [winner]


def test_each_pass_that_a_graft_needs_is_run_once(discs, hosted, shapes, picture, scales):
    model = hosted(discs({"blue": "blue"})).learn(shapes(["yellow"]), steps=1)._model
    model = replace(model, domains=(replace(model.domains[0], scale=1536),))
    scales.clear()
    Detector(model).detect(picture("blue"))
    assert scales == [768, 1536]


def test_a_lesson_beside_a_host_can_adapt_the_backbone(discs, hosted, shapes, picture):
    brief = {"adapting.steps": 20, "adapting.thorough_cycles": 1, "adapting.tolerance": 100}
    taught = hosted(discs({"blue": "ball"})).learn(shapes(["yellow"]), effort="thorough", settings=brief)
    assert taught.describe()["domains"][0]["adapted"]
    assert sorted(taught.detect(picture("yellow", "blue")).names) == ["ball", "yellow"]


def test_a_name_that_only_the_base_has_is_a_new_class(discs, hosted, shapes, picture):
    detector = hosted(discs({"blue": "ball"}))
    with pytest.raises(BoxgraftError, match="no class red"):
        detector.forget("red")
    taught = detector.learn(renamed(shapes(["red"]), "RED"))
    assert taught.classes == ["ball", "RED"]
    assert sorted(taught.detect(picture("red", "blue")).names) == ["RED", "ball"]
    assert taught.forget("red").describe() == detector.describe()


def test_a_synonym_shares_the_bases_row(discs):
    classes = Detector.load(
        discs({"blue": "Couch", "red": "tv", "green": "tvmonitor"})
    )._model.base.native.classes
    assert {"Couch", "tvmonitor", "aeroplane"} <= set(classes)
    assert not {"sofa", "tv"} & set(classes)


def test_examples_add_to_a_hosts_class_where_the_host_misses_them(discs, hosted, shapes, picture):
    detector, examples = hosted(discs({"green": "ball"})), renamed(shapes(["yellow", "green"]), "ball")
    with pytest.raises(BoxgraftError, match="only base classes"):
        detector.learn(renamed(shapes(["green"]), "ball"))
    taught = detector.learn(examples)
    assert taught.classes == taught.base_classes == taught.taught_classes == ["ball"]
    assert taught.detect(picture("yellow", "green")).names == ["ball", "ball"]


def test_a_hosts_class_is_hidden_until_it_is_taught(discs, hosted, shapes, picture):
    hidden = hosted(discs({"green": "ball", "blue": "blue"})).forget("ball")
    assert hidden.classes == hidden.detect(picture("green", "blue"), 0).names == ["blue"]
    assert hidden.learn(shapes(["yellow"])).describe()["hidden_classes"] == ["ball"]
    assert hidden.learn(renamed(shapes(["green"]), "ball")).classes == ["ball", "blue"]


@pytest.mark.parametrize("name", ["blue", "ball"])
@pytest.mark.parametrize("boxed", [True, False])
def test_a_hosts_mistake_is_corrected(discs, hosted, shapes, picture, tmp_path, name, boxed):
    host, image = discs({"blue": name, "yellow": name}), picture("blue", "yellow")
    wrong = [(one, boxes * boxed, [name] * boxed) for one, boxes, _ in shapes(["yellow"], 3)]
    corrected = hosted(host).learn(classes=None if boxed else name, wrong=wrong)
    assert corrected.report.notes == [f"Boxes learned as not being {name}: 3."]
    corrected.save(tmp_path / "model.safetensors")
    loaded = Detector.load(tmp_path / "model.safetensors", host=host)
    assert loaded.detect(image, 0).xyxy.tolist() == host.detect(image)[0][:1]
    assert loaded.describe()["corrected_classes"] == [name]
    assert loaded.forget(name).describe()["corrected_classes"] == []


def test_evaluate_scores_both_sides(discs, hosted, shapes):
    taught = hosted(discs({"green": "ball", "yellow": "blue"})).learn(shapes(["yellow"]))
    result = taught.evaluate(shapes(["green", "yellow"], 3, seed=5), names={"green": "ball"})
    assert result.by_class["ball"].ap50 == pytest.approx(100)
    assert result.novel.ap50 > 90
    assert result.diagnostics.base.proposals >= 3
    assert result.diagnostics.novel.proposals > 3


def test_a_saved_model_needs_its_object_again(discs, hosted, shapes, picture, tmp_path):
    host, path, image = discs({"green": "ball"}), tmp_path / "model.safetensors", picture("green", "yellow")
    taught = hosted(host).learn(shapes(["yellow"]))
    taught.save(path)
    assert Detector.load(path).describe() == taught.describe()
    with pytest.raises(BoxgraftError, match=r"Python object \(Discs\).*host=yours"):
        Detector.load(path).detect(image)
    assert np.array_equal(
        Detector.load(path, host=host).detect(image, 0).scores, taught.detect(image, 0).scores
    )
    assert Detector.load(path, host=discs({"red": "Yellow", "blue": "sky"})).classes == ["yellow", "sky"]


def test_what_cannot_work_is_refused_with_what_does(discs, hosted, shapes, tiny_detector, tmp_path):
    host = discs({"green": "ball"})
    detector = hosted(host)
    for method in ("imprint", "niff", "finetune"):
        with pytest.raises(BoxgraftError, match=f"{method}.*host.*--method graft"):
            detector.learn(shapes(["yellow"]), method=method)
    with pytest.raises(BoxgraftError, match=r"forge.*host.*`learn`"):
        detector.forge()
    with pytest.raises(BoxgraftError, match=r"export.*host.*--base starter"):
        detector.export(tmp_path / "model.onnx")
    tiny_detector.learn(shapes(["yellow"]), method="imprint", steps=1).save(tmp_path / "imprinted")
    with pytest.raises(BoxgraftError, match="only grafts"):
        Detector.load(tmp_path / "imprinted", host=host)
    with pytest.raises(BoxgraftError, match="two hosts"):
        Detector.load(host, host=host)
    for odd in (None, 3, object()):
        with pytest.raises(BoxgraftError, match="a host is"):
            Detector.load(odd)


@pytest.mark.parametrize("classes", [[], "ball", {0: "ball"}, ["ball", " "], None])
def test_odd_classes_are_refused(discs, hosted, classes):
    host = discs({})
    host.classes = classes
    with pytest.raises(BoxgraftError, match="list of names"):
        hosted(host)


@pytest.mark.parametrize(
    ("answer", "reason"),
    [
        (None, "must give N boxes"),
        (([[0, 0, 5]], [0.9], ["ball"]), "must give N boxes"),
        (([[0, 0, 5, 5]], [0.9, 0.8], ["ball"]), "must give N boxes"),
        (([[0, 0, 5, 5]], [0.9], [0]), "not strings"),
        (([[9, 9, 5, 5]], [0.9], ["ball"]), "left, top, right, bottom"),
        (([[0, 0, 5, np.nan]], [0.9], ["ball"]), "left, top, right, bottom"),
        (([[0, 0, 5, 5]], [90], ["ball"]), "from 0 to 1"),
        (([[0, 0, 5, 5]], [0.9], ["cube"]), "not among its classes: cube"),
    ],
)
def test_odd_answers_are_refused(discs, hosted, picture, answer, reason):
    host = discs({"green": "ball"})
    host.detect = lambda _: answer
    with pytest.raises(BoxgraftError, match=reason):
        hosted(host).detect(picture("green"))


def test_a_file_whose_host_does_not_fit_is_refused(discs, hosted, tmp_path):
    model = hosted(discs({"green": "ball"}))._model
    stray = Correction("red", model.base.native.statistics.background)
    for change in ({"corrections": (stray,)}, {"base": replace(model.base, classes=())}):
        Detector(replace(model, **change)).save(tmp_path / "odd", overwrite=True)
        with pytest.raises(BoxgraftError, match="don't fit"):
            Detector.load(tmp_path / "odd")


def test_a_file_with_too_many_classes_is_refused(tiny_model, monkeypatch):
    monkeypatch.setattr("boxgraft.checkpoint.consistency.MOST_CLASSES", 1)
    with pytest.raises(BoxgraftError, match="don't fit"):
        Detector.load(tiny_model)


def test_the_manuals_example_is_a_host(hosted, picture):
    page = (Path(__file__).parents[2] / "docs" / "hosts.md").read_text()
    example = {}
    exec(re.search(r"```python\n([^`]*class Wrapped[^`]*)```", page)[1], example)
    result = {
        "boxes": torch.tensor([[1.0, 2, 3, 4]]),
        "scores": torch.tensor([0.9]),
        "labels": torch.tensor([2]),
    }
    network = torch.nn.Identity()
    network.forward = lambda _: [result]
    assert hosted(example["Wrapped"](network, ["nut", "bolt"])).detect(picture("red")).names == ["bolt"]
