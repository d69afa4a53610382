"""Examples in memory, names, and drawing shots."""

from collections import Counter
from dataclasses import replace

import numpy as np
import pytest
import supervision
from PIL import Image

from boxgraft.data import census, load_dataset, load_image, name_key, sample_shots
from boxgraft.errors import BoxgraftError

PICTURE = np.zeros((80, 100, 3), np.uint8)
BOX = [10, 20, 50, 60]


@pytest.mark.parametrize(
    "data",
    [
        (PICTURE, [BOX], ["cat"]),
        (Image.fromarray(PICTURE), BOX, "cat"),
        [(PICTURE, np.array([BOX]), np.array(["cat"]))],
        ((PICTURE, [[50, 60, 10, 20], BOX], "cat"),),
        iter([[PICTURE, [BOX], ("cat ",)]]),
    ],
)
def test_examples_in_memory(data):
    dataset = load_dataset(data)
    [image] = dataset
    assert (image.width, image.height, image.names, image.xyxy.tolist()) == (100, 80, ["cat"], [BOX])
    assert image.xyxy.dtype == np.float32
    assert load_dataset(dataset) is dataset
    assert load_dataset(image)[0].xyxy.tolist() == [BOX]


def test_an_empty_picture_in_memory():
    [image] = load_dataset((PICTURE, [], []))
    assert image.xyxy.shape == image.select([]).xyxy.shape == (0, 4)


@pytest.mark.parametrize(
    ("data", "message"),
    [
        ([], "no examples"),
        (7, "not int"),
        (["a.jpg", "b.jpg"], "example 1: expected"),
        ((PICTURE, [BOX], [3]), "must be strings"),
        ((PICTURE, [BOX], ["cat", "dog"]), "1 boxes but 2 names"),
        ((PICTURE, [[*BOX, 0.9]], "cat"), r"shape \(N, 4\)"),
        ((PICTURE, ["cat"], [BOX]), "must be numbers"),
        ((PICTURE, [np.nan, 1, 20, 30], "cat"), "not finite"),
        ((PICTURE, [0.1, 0.2, 0.5, 0.6], "cat"), "not fractions"),
        (("gone.jpg", BOX, "cat"), "example 1: gone.jpg"),
    ],
)
def test_bad_examples_are_refused(data, message):
    with pytest.raises(BoxgraftError, match=message):
        load_dataset(data)


def test_a_supervision_dataset(tmp_path):
    found = supervision.Detections(np.array([BOX], float), class_id=np.array([1]))
    path = str(tmp_path / "a.png")
    Image.new("RGB", (100, 80), "red").save(path)
    [image] = load_dataset(supervision.DetectionDataset(["dog", "cat"], [path], {path: found}))
    assert (image.names, image.xyxy.tolist()) == (["cat"], [BOX])
    assert load_image(image.source).getpixel((0, 0)) == (255, 0, 0)


@pytest.mark.parametrize(
    ("one", "other", "same"),
    [
        ("Cat", "cat ", True),
        ("caf\u00e9", "cafe\u0301", True),
        ("traffic_light", "Traffic  Light", True),
        ("\ufeffcat", "cat\u00a0", True),
        ("A-", "A", False),
        ("C++", "C", False),
        ("cat", "cats", False),
    ],
)
def test_spellings(one, other, same):
    assert (name_key(one) == name_key(other)) == same


@pytest.fixture(scope="module")
def pets():
    names = ["cat", "cat", "dog", "cat"]
    boxes = [[[n, 10 * k, n + 16, 10 * k + 4] for k in range(4)] for n in range(20)]
    images = load_dataset([(PICTURE, own, names) for own in boxes])
    return load_dataset([replace(image, difficult=np.arange(4) == 3) for image in images])


def drawn(dataset, name):
    return {tuple(box) for image in dataset.only(name) for box in image.xyxy.tolist()}


def test_only_keeps_every_image(pets):
    dogs = pets.only(["DOG", "bird"])
    assert (len(dogs), dogs.classes, dogs.summary.boxes) == (20, ["dog"], 20)


def test_shots_are_exact_and_never_ignored_boxes(pets):
    shots = sample_shots(pets, ["Cat", "dog"], 5, seed=0)
    assert Counter(name for image in shots for name in image.names) == {"cat": 5, "dog": 5}
    assert all(image.names and not image.ignored.any() for image in shots)
    assert sum("cat" in image.names for image in shots) == 3
    assert sample_shots(pets, ["cat"], 1000, seed=0).summary.boxes == 40


def test_a_draw_depends_on_the_class_and_the_seed_alone(pets):
    dogs = drawn(sample_shots(pets, ["dog"], 5, seed=1), "dog")
    assert dogs == drawn(sample_shots(pets, ["cat", "dog"], 5, seed=1), "dog")
    assert dogs < drawn(sample_shots(pets, ["dog"], 10, seed=1), "dog")
    assert dogs != drawn(sample_shots(pets, ["dog"], 5, seed=2), "dog")


def test_census(pets):
    cat, dog = census(pets)
    assert (cat.name, cat.images, cat.boxes, cat.ignored, cat.median) == ("cat", 20, 60, 20, 8)
    assert dog.share == pytest.approx(8 / 8000**0.5)
