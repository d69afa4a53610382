import pytest


@pytest.fixture(scope="session")
def picture(shapes):
    return shapes(["blue", "red", "yellow", "green"], 1, seed=5)[0][0]


@pytest.fixture(scope="session")
def taught(tiny_detector, shapes):
    """With a ranker, gates of both kinds, a base class of two rows, and a hidden one."""
    detector = tiny_detector.learn(shapes(["yellow", "green", "blue"]), ["yellow", "green", "blue"], steps=5)
    mistakes = [(image, boxes, ["yellow", "blue"]) for image, boxes, _ in shapes(["orange", "navy"], 2)]
    return detector.learn(wrong=mistakes).forget("red")
