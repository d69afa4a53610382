"""The two pictures of a generator that the paper's supplement shows."""

from pathlib import Path

import numpy as np
import torch

from boxgraft.data import Dataset, name_key, sample_shots
from boxgraft.devices import device
from boxgraft.errors import BoxgraftError
from boxgraft.inference.model import Model
from boxgraft.output.plots import forging_outputs, plot_embedding, plot_generator_training
from boxgraft.papers.defrcn.views import RcnnView
from boxgraft.papers.niff.forging import rcnn_of
from boxgraft.progress import track
from boxgraft.training.loop import seeded

CLASSES, FEATURES = 10, 30


def plot_forging(model: Model, folder: Path, real: Dataset | None, overwrite: bool) -> list[Path]:
    rcnn = rcnn_of(model, "a generator")
    if rcnn.forger is None:
        raise BoxgraftError("this model has no generator yet: `forge` trains one")
    # The last activation's spatial mean is the pooled feature.
    pooled = [profile for place, profile in rcnn.profiles.items() if place.startswith("activation ")][-1]
    outputs = forging_outputs(folder, overwrite, with_features=real is not None)
    paths = [out.path for out in outputs]
    plot_generator_training(rcnn.forger.history.numpy(), float(pooled.variances.mean()), outputs[0])
    if real is None:
        return paths

    boxed = {name_key(name) for image in real for name in image.without_ignored().names}
    classes = [name for name in rcnn.classes[: rcnn.forger.classes] if name_key(name) in boxed][:CLASSES]
    if not classes:
        raise BoxgraftError("the real images have no boxes of the generator's classes")
    spelling = {name_key(name): name for name in classes}
    features, names = [], []
    for image in track(sample_shots(real, classes, FEATURES, 0), "Reading real features"):
        features.append(RcnnView(rcnn.network, rcnn.unit, image).pooled(torch.tensor(image.xyxy)))
        names += [spelling[name_key(name)] for name in image.names]
    labels = torch.tensor([model.label_of[name] for name in classes], device=device())
    features.append(rcnn.network.module.head(rcnn.forger.module(labels.repeat(FEATURES), seeded(0))).cpu())
    forged = np.arange(len(names) + FEATURES * len(classes)) >= len(names)
    plot_embedding(torch.cat(features).numpy(), names + classes * FEATURES, forged, outputs[1])
    return paths
