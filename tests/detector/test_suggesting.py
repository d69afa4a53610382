import json
import shutil

import numpy as np
import pytest
import torch
from PIL import Image

from boxgraft import BoxgraftError, Detections, load_dataset
from boxgraft.cli import run
from boxgraft.detector.suggesting import suggest

COLOURS = {"red": (255, 0, 0), "green": (0, 255, 0), "blue": (0, 0, 255)}
BOX = [8, 8, 24, 24]


class Scripted:
    """Sees a photo's colour, and finds what its file was said to hold."""

    classes, taught_classes = ("cat", "raccoon"), ("raccoon",)

    def __init__(self, folder):
        self.folder, self.found = folder, {}

    def photo(self, name, colour, **scores):
        Image.new("RGB", (32, 32), COLOURS[colour]).save(path := self.folder / f"{name}.png")
        boxes = np.array([BOX] * len(scores), np.float32).reshape(-1, 4)
        self.found[path] = Detections(boxes, np.array(list(scores.values()), np.float32), list(scores))
        return path

    def detect_dataset(self, dataset, threshold):
        return (self.found[image.source] for image in dataset)

    def feature_map(self, image):
        return torch.tensor(np.array(Image.open(image))[::8, ::8] / 255, dtype=torch.float32)


@pytest.fixture
def model(tmp_path):
    return Scripted(tmp_path)


def test_doubt_comes_first_and_each_photo_has_its_reason(model):
    sure = model.photo("a", "red", raccoon=0.99)
    torn = model.photo("b", "green", cat=0.9, raccoon=0.85)
    unsure = model.photo("c", "blue", raccoon=0.35)
    paths = suggest(model, model.folder, 10)
    assert paths == [torn, unsure, sure]
    assert paths.reasons == {
        torn: "unsure whether cat or raccoon; one of a kind",
        unsure: "unsure of raccoon; one of a kind",
        sure: "sure of what it found; one of a kind",
    }


def test_photos_that_are_alike_get_one_place(model):
    alike = [model.photo(f"a{number}", "red", raccoon=0.5) for number in range(4)]
    other = model.photo("b", "green", cat=0.5)
    paths = suggest(model, model.folder, 3)
    assert [path in alike for path in paths] == [True, False, True]
    assert list(paths.reasons.values()) == [
        "unsure of raccoon; resembles 3 other unlabelled photos",
        "nothing found; one of a kind",
        "unsure of raccoon; adds little to the photos before it",
    ]
    assert paths[1] == other


def test_what_is_labelled_is_left_out_with_its_like(model):
    done, _ = (model.photo(name, "red", raccoon=0.5) for name in "ab")
    other = model.photo("c", "green", raccoon=0.9)
    paths = suggest(model, model.folder, 10, load_dataset([(done, [BOX], ["raccoon"])]))
    assert (paths[0], len(paths)) == (other, 2)


def test_a_class_with_few_examples_comes_first(model):
    model.taught_classes = model.classes
    done = [(model.photo(name, "red", cat=0.9), [BOX], ["cat"]) for name in "abc"]
    common, rare = model.photo("d", "green", cat=0.5), model.photo("e", "blue", raccoon=0.4)
    assert suggest(model, [common, rare], 2) == [common, rare]
    assert suggest(model, [common, rare], 2, load_dataset(done)) == [rare, common]


@pytest.fixture
def pool(tmp_path, shapes):
    for number, (picture, _, _) in enumerate(shapes(["blue", "red"], 2) + shapes([], 1)):
        picture.save(tmp_path / f"{number}.png")
    return tmp_path


@pytest.mark.parametrize("family", ["tiny_detector", "tiny_rcnn"])
def test_a_detector_suggests_paths(family, request, pool):
    detector = request.getfixturevalue(family)
    paths = detector.suggest(pool)
    assert sorted(paths) == sorted(pool.glob("*.png"))
    assert detector.suggest(sorted(map(str, paths)), count=2) == paths[:2]
    assert paths.reasons[pool / "2.png"].startswith("nothing found")


def test_bad_input_is_refused_or_skipped(tiny_detector, pool):
    for photos, count, reason in [
        (pool, 0, "count must be"),
        ([Image.new("RGB", (9, 9))], 1, "paths of photos"),
        ([], 1, "no images"),
    ]:
        with pytest.raises(BoxgraftError, match=reason):
            tiny_detector.suggest(photos, count)
    (pool / "broken.png").write_text("no picture")
    with pytest.warns(UserWarning, match="broken.png"):
        assert len(tiny_detector.suggest(pool)) == 3


def test_the_command_lists_paths_and_reasons(tiny_detector, tiny_model, pool, capsys):
    expected = tiny_detector.suggest(pool, 2).reasons
    assert run(["suggest", str(tiny_model), str(pool), "--count", "2"]) == 0
    lines = capsys.readouterr().out.splitlines()
    assert [line.split("  ", 1) for line in lines] == [[str(path), why] for path, why in expected.items()]

    shutil.copy(__file__, pool / "broken.png")
    assert run(["suggest", str(tiny_model), str(pool), "--count", "2", "--json"]) == 3
    out, err = capsys.readouterr()
    assert [json.loads(line) for line in out.splitlines()] == [
        {"image": str(path), "reason": why} for path, why in expected.items()
    ]
    assert "broken.png" in err
