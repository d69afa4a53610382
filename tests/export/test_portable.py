import numpy as np
import onnx
import onnxruntime
import pytest
from onnx import parser
from PIL import Image

from boxgraft import BoxgraftError, Detector, cli
from boxgraft.export import resizing
from boxgraft.runtime import offline
from boxgraft.runtime.synthetic import synthetic


@pytest.fixture(scope="module")
def file(taught, tmp_path_factory):
    path = tmp_path_factory.mktemp("portable") / "model.onnx"
    taught.export(path, portable=True, threshold=0.1)
    return path


def test_it_has_standard_operators_one_input_and_numbers_for_outputs(file):
    model = onnx.load(file)
    onnx.checker.check_model(model)
    assert [one.domain for one in model.opset_import] == [""]
    assert [one.name for one in model.graph.input] == ["image"]
    assert [one.name for one in model.graph.output] == ["xyxy", "scores", "labels"]
    assert not {node.op_type for node in model.graph.node} & {"OptionalHasElement", "Resize"}


def test_openvino_finds_what_onnx_runtime_does(file, picture):
    theirs = offline.openvino().Core().compile_model(file, "CPU", {"INFERENCE_PRECISION_HINT": "f32"})
    ours = onnxruntime.InferenceSession(file)
    for image in (picture, picture.resize((97, 301)), Image.new("RGB", (5, 5))):
        expected, found = ours.run(None, {"image": np.asarray(image)}), theirs(np.asarray(image)).to_tuple()
        assert len(found[1]) == pytest.approx(len(expected[1]), rel=0.15, abs=1)
        for one, other, apart in zip(found, expected, (2, 0.03, 0), strict=True):
            np.testing.assert_allclose(one[:1], other[:1], atol=apart)


@pytest.mark.parametrize("size", [(40, 30), (300, 70)])
@pytest.mark.parametrize(("mode", "filter"), [("cubic", Image.BICUBIC), ("linear", Image.BILINEAR)])
def test_the_resizing_is_pillow_s(size, mode, filter):
    model = parser.parse_model(f"""<ir_version: 9, opset_import: ["": 20]>
        resize (uint8[1, h, w, 3] image, int64[4] shape) => (uint8[1, y, x, 3] resized) {{
            resized = Resize<antialias = 1, mode = "{mode}">(image, , , shape)
        }}""")
    resizing.spell_out(model.graph)
    picture = synthetic(0, (130, 90))
    inputs = {"image": np.asarray(picture)[None], "shape": np.array([1, *size[::-1], 3])}
    [[resized]] = onnxruntime.InferenceSession(model.SerializeToString()).run(None, inputs)
    assert abs(resized.astype(int) - picture.resize(size, filter)).mean() < 0.3


def test_a_file_of_one_size_takes_any_picture_through_boxgraft(tiny_model, tiny_detector, picture, tmp_path):
    out = tmp_path / "fixed.onnx"
    assert (
        cli.run(
            [
                "export",
                str(tiny_model),
                "--out",
                str(out),
                "--portable",
                "--size",
                "160",
                "120",
                "--threshold",
                "0.1",
            ]
        )
        == 0
    )
    assert onnxruntime.InferenceSession(out).get_inputs()[0].shape == [120, 160, 3]
    found = Detector.load(out).detect(picture.resize((480, 360)), 0.1)
    np.testing.assert_allclose(found.xyxy[0], 3 * tiny_detector.detect(picture, 0.1).xyxy[0], atol=12)
    assert (Detector.load(out).detect(picture.resize((100, 300)), 0.1).xyxy <= [100, 300] * 2).all()


@pytest.mark.parametrize("size", [(0, 5), (5,), 640, (1.5, 2), (10**6, 5), "ab"])
def test_a_bad_size_is_refused(tiny_detector, size, tmp_path):
    with pytest.raises(BoxgraftError, match="a width and a height"):
        tiny_detector.export(tmp_path / "model.onnx", size=size)


def test_a_threshold_below_the_file_s_is_refused(file, picture):
    with pytest.raises(BoxgraftError, match=r"keeps only scores of 0\.1 or more"):
        Detector.load(file).detect(picture, 0.05)


def test_openvino_takes_the_closer_look_too(small, scene, tmp_path):
    small.export(tmp_path / "wide.onnx", portable=True, threshold=0.2)
    model = (
        offline.openvino()
        .Core()
        .compile_model(tmp_path / "wide.onnx", "CPU", {"INFERENCE_PRECISION_HINT": "f32"})
    )
    for image in (scene, scene.resize((160, 120))):
        np.testing.assert_allclose(
            model(np.asarray(image))[1][:1], small.detect(image, 0.2).scores[:1], atol=0.03
        )
