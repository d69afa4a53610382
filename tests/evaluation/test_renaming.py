import pytest

from boxgraft.data import load_dataset
from boxgraft.errors import BoxgraftError
from boxgraft.evaluation import renamed, synonyms


def named(examples, *names):
    return load_dataset([(picture, boxes, list(names)) for picture, boxes, _ in examples])


@pytest.mark.parametrize(
    ("classes", "mapping"),
    [
        (["Sofa", "tvmonitor", "cat"], {"couch": "Sofa", "tv": "tvmonitor"}),
        (["couch", "dining_table"], {"sofa": "couch", "diningtable": "dining_table"}),
        (["couch", "sofa"], {}),
    ],
)
def test_synonyms_lead_to_the_models_own_words(classes, mapping):
    assert synonyms("coco-voc", classes) == mapping


def test_names_are_mapped_once_and_may_merge(shapes):
    dataset = named(shapes(["blue", "red", "green"], 1), "Cat", "dog", "puppy")
    mapping = {"cat": "dog", "dog": "cat", "puppy": "cat", "absent": "cat"}
    assert renamed(dataset, mapping, ["cat", "dog"])[0].names == ["dog", "cat", "cat"]


def test_a_model_scores_the_same_under_other_names(tiny_detector, shapes):
    examples = shapes(["blue", "red"], 2, seed=1)
    mapped = tiny_detector.evaluate(named(examples, "azure", "red"), names={"azure": "blue"})
    assert mapped == tiny_detector.evaluate(examples)


@pytest.mark.parametrize(
    ("names", "message"),
    [
        ({"blue": "emu"}, "no class emu"),
        ("coco", "choice is: coco-voc"),
        (["a"], "must map"),
        ({1: 2}, "must map"),
    ],
)
def test_a_wrong_mapping_is_refused(shapes, names, message):
    with pytest.raises(BoxgraftError, match=message):
        renamed(load_dataset(shapes(["blue"], 1)), names, ["cat"])
