from dataclasses import replace

import pytest
from PIL import Image

from boxgraft import Detector


@pytest.fixture(scope="session")
def picture(shapes):
    return shapes(["blue", "red", "yellow", "green"], 1, seed=5)[0][0]


@pytest.fixture(scope="session")
def taught(tiny_detector, shapes):
    """With corrections of both kinds, a base class that was given more examples, and a hidden one."""
    detector = tiny_detector.learn(shapes(["yellow", "green", "blue"]), ["yellow", "green", "blue"], steps=5)
    mistakes = [(image, boxes, ["yellow", "blue"]) for image, boxes, _ in shapes(["orange", "navy"], 2)]
    return detector.learn(wrong=mistakes).forget("red")


@pytest.fixture(scope="session")
def changed():
    """Makes a detector whose domains have other fields."""

    def change(detector, **fields):
        model = detector._model
        return Detector(replace(model, domains=tuple(replace(one, **fields) for one in model.domains)))

    return change


@pytest.fixture(scope="session")
def small(tiny_detector, shapes, changed):
    """Its class counts as small in its examples, so a much larger picture may be a wide scene."""
    detector = tiny_detector.learn(shapes(["yellow"]), steps=5, effort="quick")
    [domain] = detector._model.domains
    return changed(
        detector, scale=768, classes={"yellow": replace(domain.classes["yellow"], frame=160 * 120)}
    )


@pytest.fixture(scope="session")
def scene(shapes):
    wide = Image.new("RGB", (452, 340), "grey")
    wide.paste(shapes(["yellow"], 1, seed=3)[0][0], (250, 200))
    return wide
