"""The pass over its images after which a `defrcn` network needs them no more.

The paper records during the last epoch. A pass of its own describes the weights as they finally are.
"""

import math
from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field

import torch
from torch import Tensor
from torch.nn import functional as F

from boxgraft.data import LabelledImage
from boxgraft.papers.defrcn.augmentation import TrainingImage
from boxgraft.papers.defrcn.design import COSINE_SCALE
from boxgraft.papers.defrcn.loss import RcnnLoss
from boxgraft.papers.defrcn.network import FasterRcnn
from boxgraft.papers.defrcn.networks import Network, built, trained
from boxgraft.progress import track
from boxgraft.runtime import launch
from boxgraft.statistics.classes import Recorder
from boxgraft.statistics.importance import Importance, Measure, added
from boxgraft.statistics.watchers import DataWatcher
from boxgraft.training.loop import seeded

LENGTH = 8.0
"""Of a usual feature, in the units of rows and statistics. A graft's row is penalised for its own length, and
at 1 it could not outbid a head that was trained to call the new class background."""


@dataclass
class Record:
    recorder: Recorder = field(default_factory=Recorder)
    """Of the pooled features, background too, for the methods that leave the network alone."""
    watchers: dict[str, DataWatcher] = field(default_factory=lambda: defaultdict(DataWatcher))
    """Of objects, at each place in the RoI head."""
    importance: dict[str, Importance] = field(default_factory=dict)

    def absorb(self, other: Record) -> None:
        self.recorder.absorb(other.recorder)
        for place, watcher in other.watchers.items():
            self.watchers[place].absorb(watcher)
        for measure, values in other.importance.items():
            self.importance[measure] = added(self.importance.get(measure, {}), values)


def record(
    network: Network,
    images: Sequence[LabelledImage],
    classes: Sequence[str],
    loss: RcnnLoss,
    measures: Collection[Measure],
    weighed: int | None,
    seed: int,
) -> Record:
    """The importance of the weights is estimated on about `weighed` of the images."""
    label_of = {name: label for label, name in enumerate(classes)}
    trunk, own = network.resnet, Record()
    module = built(lambda: FasterRcnn(trunk, network.design, network.classes), start=network.weights)
    sample = range(0, len(images), math.ceil(len(images) / (weighed or len(images))))
    for index in track(launch.share(range(len(images))), "Recording statistics"):
        generator = seeded(seed, "record", index)
        pixels, truth, labels = TrainingImage.of(images[index], label_of).tensors(network.design)
        res3 = trunk.res3(pixels)
        res4 = module(res3)
        boxes, assigned, _ = loss.sample(module.guess(res4), truth, labels, generator)
        # Every labelled box is there, so that even a class of one box in a crowded image is recorded.
        boxes, assigned = _with_examples(boxes, assigned, truth, labels)
        features, places = module.head.watched(module.rois(res4, boxes))
        objects, assigned = assigned >= 0, assigned.cpu()
        own.recorder.watch((F.normalize(features) if network.design.cosine else features).cpu(), assigned)
        for place, values in places.items():
            own.watchers[place].watch(values[objects].cpu(), assigned[assigned >= 0])

        if measures and index in sample:
            with torch.enable_grad():
                found = _importance(
                    module, measures, loss(module, res3, truth, labels, generator), res3, boxes
                )
            for measure, weights in found.items():
                share = {name: len(images) / len(sample) * value.cpu() for name, value in weights.items()}
                own.importance[measure] = added(own.importance.get(measure, {}), share)

    whole = Record()
    for part in launch.gathered(own):
        whole.absorb(part)
    return whole


def _with_examples(boxes: Tensor, assigned: Tensor, truth: Tensor, labels: Tensor) -> tuple[Tensor, Tensor]:
    drawn = ~(boxes[:, None] == truth).all(2).any(1)
    return torch.cat([boxes[drawn], truth[labels >= 0]]), torch.cat([assigned[drawn], labels[labels >= 0]])


def _importance(
    module: FasterRcnn, measures: Collection[Measure], loss: Tensor, res3: Tensor, boxes: Tensor
) -> dict[str, Importance]:
    """One image's part in each measure."""
    weights = trained(module)

    def gradients(value: Tensor) -> Importance:
        found = torch.autograd.grad(value, list(weights.values()), materialize_grads=True)
        return {name: one.contiguous() for name, one in zip(weights, found, strict=True)}

    fisher = {name: gradient.square() for name, gradient in gradients(loss).items()}
    found = {"ewc": fisher, "mewc": {name: values.mean() for name, values in fisher.items()}}
    if "mas" in measures:
        res4 = module(res3)
        outputs = [module.head.logits(module.head(module.rois(res4, boxes, 1))), module.guess(res4).logits]
        length = torch.stack([output.square().sum() / max(output.numel(), 1) for output in outputs]).sum()
        found["mas"] = {name: gradient.abs() for name, gradient in gradients(length).items()}
    return {measure: found[measure] for measure in measures}


def rows_of(network: Network, unit: float) -> Tensor:
    """Its classifier as rows on features in units of `unit`, with the background's logit at zero."""
    weight = network.weights["head.classifier.weight"]
    if network.design.cosine:
        rows = F.pad(unit * COSINE_SCALE * F.normalize(weight), (0, 1))
    else:
        rows = torch.cat([unit * weight, network.weights["head.classifier.bias"][:, None]], 1)
    return rows[1:] - rows[0]
