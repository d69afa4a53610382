import inspect
import pickle
from dataclasses import replace

import numpy as np
import pytest
from PIL import Image

import boxgraft
from boxgraft import BoxgraftError, Detections, Detector
from boxgraft.drawing import colour_of

XYXY = np.array([[10, 20, 30.5, 60], [-5, 70, 200, 200], [300, 0, 310, 0]], "f")
FOUND = Detections(XYXY, np.array([0.75, 0.5, 0.25], "f"), ["<b>dog", "cat", "cat"])


def test_detections_are_a_sequence():
    assert [(one.name, one.score) for one in FOUND] == [("<b>dog", 0.75), ("cat", 0.5), ("cat", 0.25)]
    assert FOUND[0].xyxy.tolist() == [10, 20, 30.5, 60] and FOUND[np.int64(-1)].score == 0.25
    assert FOUND[[2, 0]].names == ["cat", "<b>dog"] and len(FOUND.only("Cat")) == 2
    assert replace(FOUND, ids=np.array([7, 8, 9]))[1:].to_supervision().tracker_id.tolist() == [8, 9]
    with pytest.raises(IndexError):
        FOUND[3]


def test_counts_and_rows():
    assert list(FOUND.counts().items()) == [("cat", 2), ("<b>dog", 1)] and FOUND.counts()["cow"] == 0
    assert FOUND.rows()[0] == {
        "name": "<b>dog",
        "score": 0.75,
        "xmin": 10,
        "ymin": 20,
        "xmax": 30.5,
        "ymax": 60,
    }
    assert FOUND[:0].rows() == [] and FOUND[:0].counts() == {}


def test_each_box_has_a_crop_inside_the_upright_image(tmp_path):
    upright = Image.new("RGB", (100, 80))
    upright.paste("red", (10, 20, 31, 60))
    (exif := Image.Exif())[0x112] = 6
    upright.rotate(90, expand=True).save(tmp_path / "a.png", exif=exif)
    crops = FOUND.crops(tmp_path / "a.png")
    assert [crop.size for crop in crops] == [(21, 40), (100, 10), (1, 1)]
    assert crops[0].getcolors() == [(21 * 40, (255, 0, 0))]
    assert FOUND.plot(np.asarray(upright)).getpixel((10, 50)) == colour_of("<b>dog")
    with pytest.raises(BoxgraftError, match="pass the image"):
        FOUND.plot()


def test_a_folder_gives_results_that_know_their_files(tiny_detector, shapes, tmp_path):
    for number, (picture, _, _) in enumerate(shapes(["red"], 2)):
        picture.save(tmp_path / f"{number}.png")
    results = pickle.loads(pickle.dumps(list(tiny_detector.detect_all(str(tmp_path), 0))))
    assert [found.path for found in results] == [tmp_path / "0.png", tmp_path / "1.png"]
    assert results[1].plot().size == (160, 120) and results[1].rows()[0]["image"].endswith("1.png")
    assert "<img" in results[0]._repr_html_()


def test_notebook_views_show_names_as_text(tiny_detector, shapes):
    taught = tiny_detector.learn([(one, boxes, ["<b>dog"]) for one, boxes, _ in shapes(["lime"], 2)], steps=0)
    for view in (FOUND._repr_html_(), taught._repr_html_(), taught.report._repr_html_()):
        assert "<td>&lt;b&gt;dog</td>" in view and "<b>" not in view
    assert "nothing" in FOUND[:0]._repr_html_()


def test_help_shows_short_signatures():
    methods = [one for name, one in vars(Detector).items() if callable(one) and name[0] != "_"]
    for function in [*methods, boxgraft.train, boxgraft.load_dataset, Detections.plot]:
        signature = inspect.signature(function)
        assert len(str(signature)) < 50 * (len(signature.parameters) + 2)
