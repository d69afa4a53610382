"""Other detectors, each as a function from an image file to boxes, by the runtime that it is in.

All have random weights, which do for timing. Ultralytics is under the AGPL and no dependency of this
project: install it in an environment of its own.
"""

import os
from pathlib import Path
from types import SimpleNamespace
from unittest import mock

import torch
import torchvision
from PIL import Image

from boxgraft.runtime import offline
from boxgraft.runtime.compiled import Compiled, quickest_floats


def _both(network, read, sample, path):
    """`read` turns a file into the network's input, whose last two axes are free."""
    example = read(sample)
    free = {"image": {example.ndim - 2: "height", example.ndim - 1: "width"}}
    torch.onnx.export(
        network.eval(), (example,), path, input_names=["image"], dynamic_axes=free, dynamo=False
    )
    session = offline.session(path.read_bytes())
    return {
        "PyTorch": torch.inference_mode()(lambda file: network(read(file))),
        "ONNX Runtime": lambda file: session.run(None, {"image": read(file).numpy()}),
    }


def faster_rcnn(sample, folder):
    class Whole(torch.nn.Module):
        def __init__(self):
            super().__init__()
            self.inner = torchvision.models.detection.fasterrcnn_resnet50_fpn(weights_backbone=None)

        def forward(self, image):
            return tuple(self.inner([image])[0].values())

    def read(file):
        return torchvision.io.decode_image(file, "RGB") / 255

    return _both(Whole(), read, sample, folder / "rcnn.onnx")


def detr(sample, folder):
    from transformers import DetrConfig, DetrForObjectDetection, DetrImageProcessor

    class Whole(torch.nn.Module):
        def __init__(self):
            super().__init__()
            self.inner = DetrForObjectDetection(DetrConfig(num_labels=91))

        def forward(self, pixels):
            found = self.inner(pixels)
            return found.logits.softmax(2), found.pred_boxes

    processor = DetrImageProcessor()

    def read(file):
        return processor(Image.open(file).convert("RGB"), return_tensors="pt")["pixel_values"]

    return _both(Whole(), read, sample, folder / "detr.onnx")


def yoloe(sample, folder):
    """The long side is 640. Its 20 prompts are folded into the head, and it makes no masks."""
    threads = torch.get_num_threads()
    offline.onnxruntime()
    quiet = {"YOLO_OFFLINE": "true", "YOLO_AUTOINSTALL": "false", "YOLO_CONFIG_DIR": str(folder)}
    with mock.patch.dict(os.environ, quiet, YOLO_VERBOSE="false"):  # it sets OMP_NUM_THREADS too
        from ultralytics import YOLO, YOLOE

    model = YOLOE("yoloe-11s.yaml")
    prompts = torch.nn.functional.normalize(torch.randn(1, 20, 512), dim=2)
    model.model.eval().set_classes([f"class{number}" for number in range(20)], prompts)
    model.model.pt_path = str(folder / "yoloe.pt")
    file = model.export(format="onnx", dynamic=True, simplify=False)
    exported, compiled = YOLO(file, task="detect"), YOLO(file, task="detect")
    model.model.model[-1].fuse(prompts)
    for each in (model, exported, compiled):
        each.predict(sample)
    torch.set_num_threads(threads)  # it leaves a core idle by default
    graph = Path(file).read_bytes()
    engine = Compiled(graph, quickest_floats())
    exported.predictor.model.backend.session = offline.session(graph)
    compiled.predictor.model.backend.session = SimpleNamespace(
        get_inputs=exported.predictor.model.backend.session.get_inputs,
        run=lambda _, inputs: [engine(*inputs.values(), threads)],
    )
    return {"PyTorch": model.predict, "ONNX Runtime": exported.predict, "OpenVINO": compiled.predict}


PEERS = {"DETR-R50": detr, "Faster R-CNN R50-FPN": faster_rcnn}
