import json
import shutil

import numpy as np
import pytest
from PIL import Image
from safetensors.torch import load_file, save_file

from boxgraft import BoxgraftError, Detector
from boxgraft.cli import run
from boxgraft.hosts import frozen, huggingface
from boxgraft.hosts.labels import COCO, Labels

transformers = pytest.importorskip("transformers")


def assert_as_its_pipeline(detector, model, image, threshold):
    """The pipeline cuts coordinates to whole pixels."""
    own = transformers.pipeline("object-detection", model=str(model))(image, threshold=threshold)
    own.sort(key=lambda one: -one["score"])
    found = detector.detect(image, threshold)
    assert len(own) > 1
    assert found.names == [one["label"] for one in own]
    assert found.scores.tolist() == [one["score"] for one in own]
    assert found.xyxy.astype(int).tolist() == [list(one["box"].values()) for one in own]


def edit(path, **changes):
    path.write_text(json.dumps(json.loads(path.read_text()) | changes))


@pytest.mark.parametrize("threshold", [0, 0.4])
def test_with_no_grafts_it_is_the_pipeline(detr_folder, picture, threshold):
    folder = detr_folder()
    assert_as_its_pipeline(Detector.load(f"hf:{folder}"), folder, picture("red", "blue"), threshold)


def test_the_real_detr_has_80_classes_and_is_its_pipeline(tmp_path):
    name = "facebook/detr-resnet-50"
    Detector.load(f"hf:{name}").save(tmp_path / "model.safetensors")
    detector = Detector.load(tmp_path / "model.safetensors")
    assert len(detector.classes) == 80
    assert not {"N/A", "hat", "door", "sofa"} & set(detector.classes)
    assert len(detector.describe()["host_revision"]) == 40
    assert (tmp_path / "model.safetensors").stat().st_size < 15e6
    coffee = Image.fromarray(pytest.importorskip("skimage.data").coffee())
    assert_as_its_pipeline(detector, name, coffee, 0.5)


@pytest.mark.parametrize(
    ("names", "classes"),
    [
        (["N/A", "hat", "door"], ["hat", "door"]),
        (["LABEL_0", "LABEL_1"], ["LABEL_0", "LABEL_1"]),
        (["LABEL_0", "cat"], ["cat"]),
        ([*COCO[:26], "hat", *COCO[27:29], "raccoon", *COCO[30:]], 81),
    ],
)
def test_placeholders_are_no_classes(names, classes):
    found = Labels(dict(enumerate(names))).classes
    assert classes in (found, len(found))


def test_a_placeholder_is_never_reported_and_can_be_taught(detr_folder, hosted, shapes, picture):
    names = [*COCO[:26], "hat", *COCO[27:]]
    folder = detr_folder(names)
    weights = load_file(folder / "model.safetensors")
    weights["class_labels_classifier.bias"][26] = 100
    save_file(weights, folder / "model.safetensors")
    detector = hosted(f"hf:{folder}")
    assert len(detector.detect(picture("yellow"), 0)) == 0
    hats = [(image, boxes, ["hat"]) for image, boxes, _ in shapes(["yellow"])]
    assert detector.learn(hats).detect(picture("yellow"), 0).names[0] == "hat"


def test_a_changed_or_missing_host_is_refused_and_can_be_replaced(
    detr_folder, hosted, shapes, picture, tmp_path
):
    folder, path, image = detr_folder(), tmp_path / "taught.safetensors", picture("yellow")
    taught = hosted(f"hf:{folder}").learn(shapes(["yellow"])).forget("cube")
    taught.save(path)
    assert np.array_equal(Detector.load(path).detect(image, 0).scores, taught.detect(image, 0).scores)

    shutil.copytree(folder, tmp_path / "moved")
    for spoil, reason in [
        (lambda: detr_folder(seed=1), "has changed"),
        (lambda: shutil.rmtree(folder), "is gone"),
    ]:
        spoil()
        frozen._reopened.cache_clear()
        assert Detector.load(path).forget("ball").classes == ["blue", "yellow"]
        with pytest.raises(BoxgraftError, match=f"{reason}.*--host HOST"):
            Detector.load(path).detect(image)

    again = tmp_path / "again.safetensors"
    assert run(["learn", "--base", str(path), "--host", f"hf:{tmp_path / 'moved'}", "--out", str(again)]) == 0
    assert Detector.load(again).classes == taught.classes
    assert np.array_equal(Detector.load(again).detect(image, 0).scores, taught.detect(image, 0).scores)


def test_labelled_images_go_through_the_host_once(detr_folder, hosted, shapes, monkeypatch):
    detector, data = hosted(f"hf:{detr_folder()}"), shapes(["blue"], 2, seed=4)
    first = detector.evaluate(data).to_dict()
    with monkeypatch.context() as patch:
        patch.delattr(huggingface.TransformersHost, "detect")
        assert detector.evaluate(data).to_dict() == first
        with pytest.raises(AttributeError):  # other weights have other entries
            hosted(f"hf:{detr_folder(seed=1)}").evaluate(data)


def test_the_hosts_own_weights_are_never_written_over(detr_folder, hosted, capsys):
    folder = detr_folder()
    weights = folder / "model.safetensors"
    before = weights.read_bytes()
    forget = ["forget", f"hf:{folder}", "cube", "--out"]
    assert run([*forget, str(weights)]) == run([*forget, str(weights), "--overwrite"]) == 1
    said = capsys.readouterr().err
    assert said.count("a file of the host") == 2
    assert weights.read_bytes() == before
    assert run([*forget, str(folder / "model-taught.safetensors")]) == 0
    assert run(["info", str(folder / "model-taught.safetensors"), "--json"]) == 0
    assert json.loads(capsys.readouterr().out)["base_classes"] == ["blue", "ball"]


def test_commands_take_a_host_by_name(detr_folder, picture, tmp_path, capsys):
    host = f"hf:{detr_folder()}"
    picture("red").save(tmp_path / "red.png")
    assert run(["info", host]) == 0
    assert host in capsys.readouterr().out
    assert run(["detect", host, str(tmp_path / "red.png"), "--json", "--threshold", "0"]) == 0
    assert len(json.loads(capsys.readouterr().out)["detections"]) == 20


def test_code_that_a_folder_brings_or_asks_for_is_not_run(detr_folder, picture, tmp_path):
    folder = detr_folder()
    (folder / "own.py").write_text(f"open({str(tmp_path / 'ran')!r}, 'w')")
    classes = {"AutoConfig": "own.Config", "AutoModelForObjectDetection": "own.Model"}
    edit(folder / "config.json", auto_map=classes, attn_implementation="a kernel")
    edit(folder / "preprocessor_config.json", auto_map={"AutoImageProcessor": "own.Processor"})
    assert len(Detector.load(f"hf:{folder}").detect(picture("red"), 0)) == 20
    edit(folder / "config.json", quantization_config={"quant_method": "fp8"})
    with pytest.raises(BoxgraftError, match="quantized"):
        Detector.load(f"hf:{folder}")
    edit(folder / "config.json", model_type="own")
    with pytest.raises(BoxgraftError, match="custom code"):
        Detector.load(f"hf:{folder}")
    assert not (tmp_path / "ran").exists()


def test_what_is_no_detector_is_refused(detr_folder, tmp_path, monkeypatch):
    def offline(*_, **__):
        raise ConnectionError

    monkeypatch.setattr("huggingface_hub.snapshot_download", offline)
    headless, cut = detr_folder(), detr_folder(folder=tmp_path / "cut")
    weights = load_file(headless / "model.safetensors")
    save_file(
        {key: each for key, each in weights.items() if "bbox" not in key}, headless / "model.safetensors"
    )
    (cut / "model.safetensors").write_bytes(b"cut")
    for place, reason in [
        (headless, "weights lack bbox_predictor"),
        (cut, "can't be a host"),
        (tmp_path, "no model.safetensors"),
        (tmp_path / "absent", "neither a folder nor"),
        ("", "neither a folder nor"),
        ("some/model", "can't be fetched"),
    ]:
        with pytest.raises(BoxgraftError, match=reason):
            Detector.load(f"hf:{place}")
