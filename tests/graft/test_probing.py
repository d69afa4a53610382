from dataclasses import replace

import pytest
import torch
from PIL import Image, ImageDraw

from boxgraft import Detector
from boxgraft.inference.model import Probe
from boxgraft.inference.probes import Probes


def test_the_two_opinions_on_paper():
    """At a worth of 10 a probe has 0.4 of the say. The second class takes the better of its two probes."""
    one, two = torch.tensor([[1.0, 0, 0]]), torch.tensor([[1.0, 0, 0], [0, 1, 0]])
    probes = Probes({1: Probe(one, 10), 2: Probe(two, 10)})
    weighed = probes.weigh(torch.tensor([[0.5, 0.1, 0.3]]), torch.tensor([[0.5]]), torch.tensor([[0.25, 3]]))
    expected = [0.5, 0.1**0.6 * (0.5 * 0.25**1.5) ** 0.4, 0.3**0.6 * 0.5**0.4]
    assert weighed[0].tolist() == pytest.approx(expected)


def without_probes(detector):
    model = detector._model
    return Detector(replace(model, grafts=tuple(replace(graft, probe=None) for graft in model.grafts)))


def test_unboxed_instances_in_the_lesson_s_own_pictures_stay_shown(tiny_detector):
    lesson = []
    for shift in range(8):
        boxes = [(x + shift, y + shift, x + shift + 36, y + shift + 36) for x, y in [(10, 10), (100, 60)]]
        picture = Image.new("RGB", (160, 120), "grey")
        for box in boxes:
            ImageDraw.Draw(picture).ellipse(box, "yellow")
        lesson.append((picture, [boxes[shift % 2]], ["yellow"]))
    taught = tiny_detector.learn(lesson)
    assert [taught.detect(picture).names for picture, *_ in lesson] == [["yellow"] * 2] * 8


def test_a_few_examples_of_another_look_are_not_outvoted(tiny_detector, shapes):
    def purple(count, seed):
        return [(picture, boxes, ["yellow"]) for picture, boxes, _ in shapes(["purple"], count, seed)]

    taught = tiny_detector.learn(shapes(["yellow"], 20)).learn(purple(3, 0))
    assert taught._model.taught["yellow"].probe.worth == 23
    for picture, *_ in purple(3, 7):
        best = [one.detect(picture, 0, ["yellow"]).scores.max() for one in (taught, without_probes(taught))]
        assert best[0] > 0.9 * best[1]
