import random
import warnings

import numpy as np
import pytest
import torch

from boxgraft import BoxgraftError, Detector
from boxgraft.export import onnx_file

COLOURS = ["yellow", "green", "orange", "purple", "white", "blue"]


@pytest.mark.parametrize("seed", range(6))
def test_any_taught_model_exports_and_runs_on_no_one_and_many_objects(seed, tiny_detector, shapes, tmp_path):
    chance, detector = random.Random(seed), tiny_detector
    for lesson in range(chance.randint(1, 2)):
        colours = chance.sample(COLOURS, chance.randint(1, 3))
        detector = detector.learn(
            shapes(colours, chance.randint(1, 4), seed + lesson), colours, steps=3, seed=seed
        )
    if chance.random() < 0.5:
        detector = detector.learn(wrong=[(one, boxes, colours[:1]) for one, boxes, _ in shapes(["pink"], 1)])
    if chance.random() < 0.5:
        detector = detector.forget("red")
    detector.export(tmp_path / "model.onnx", portable=seed % 2 == 1, threshold=0.02)
    exported = Detector.load(tmp_path / "model.onnx")
    for present in ([], colours[:1], [*colours, "red"]):
        picture = shapes(present, 1, seed + 50)[0][0].resize(
            (chance.randint(90, 300), chance.randint(90, 300))
        )
        ours, theirs = (one.detect(picture, 0.02).scores for one in (detector, exported))
        assert len(theirs) == pytest.approx(len(ours), rel=0.3, abs=3)
        assert theirs.max(initial=0) == pytest.approx(ours.max(initial=0), abs=0.08)


def test_the_graph_is_the_same_whatever_it_was_traced_on(taught, picture):
    examples = [None, torch.tensor(np.asarray(picture)), torch.full((1, 1, 3), 255, dtype=torch.uint8)]
    graphs = [onnx_file.traced_model(taught._model, taught.classes, one).graph for one in examples]
    assert graphs[0].node == graphs[1].node == graphs[2].node


def frozen(boxes, scores, labels):
    """With the count of boxes that the tracing image had."""
    with warnings.catch_warnings(action="ignore"):
        return boxes + torch.zeros(len(boxes), 4), scores, labels


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda boxes, scores, labels: (boxes * 0.6, scores, labels), "disagrees with detect"),
        (lambda boxes, scores, labels: (boxes[:0], scores[:0], labels[:0]), "disagrees with detect"),
        (frozen, "fails to run|not a whole"),
    ],
)
@pytest.mark.parametrize("portable", [False, True])
def test_a_wrong_graph_is_not_written(taught, spoil, message, portable, tmp_path, monkeypatch):
    find = onnx_file.finder(taught._model, taught.classes)
    monkeypatch.setattr(onnx_file, "finder", lambda *_: lambda *given: spoil(*find(*given)))
    with pytest.raises(BoxgraftError, match=message):
        taught.export(tmp_path / "model.onnx", portable=portable)
    assert not list(tmp_path.iterdir())
