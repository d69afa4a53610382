"""A Faster R-CNN C4 that detectron2 or DeFRCN trained, as a network of this family."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import islice

import torch
from torch import Tensor

from boxgraft.backbones.detectron import DetectronWeights, read_detectron
from boxgraft.data import LabelledImage
from boxgraft.errors import BoxgraftError
from boxgraft.papers.defrcn.augmentation import TrainingImage
from boxgraft.papers.defrcn.design import Design
from boxgraft.papers.defrcn.network import FasterRcnn
from boxgraft.papers.defrcn.networks import Network, built, resnet, stored, trained
from boxgraft.papers.defrcn.rpn import RATIOS
from boxgraft.progress import track
from boxgraft.runtime.weights import BackboneId
from boxgraft.text import some

CHECKED = 5
"""The images of each class on which the order of the classes is checked."""
_LAYERS = {
    "rpn.head.conv.0.0": "proposal_generator.rpn_head.conv",
    "rpn.head.cls_logits": "proposal_generator.rpn_head.objectness_logits",
    "rpn.head.bbox_pred": "proposal_generator.rpn_head.anchor_deltas",
    "head.classifier": "roi_heads.box_predictor.cls_score",
    "head.regressor": "roi_heads.box_predictor.bbox_pred",
}
_AFFINE = {"to_rpn": "affine_rpn", "to_head": "affine_rcnn"}


def imported(checkpoint: BackboneId, design: Design, classes: int) -> Network:
    """The checkpoint is also the backbone: it holds the frozen stages and the norms.

    `design` gives what weights don't show: the sizes of images, anchors and RoIs.
    """
    source = read_detectron(checkpoint.folder())
    weights = _heads(source)
    if (known := len(weights["head.classifier.weight"]) - 1) != classes:
        raise BoxgraftError(
            f"{source.path} knows {known} classes, not {classes}: name them with --classes, in its order"
        )
    if (anchors := len(weights["rpn.head.cls_logits.weight"])) != len(design.anchors) * len(RATIOS):
        raise BoxgraftError(
            f"{source.path} has {anchors} anchors to a cell: give their sizes with "
            "--set design.anchors=[...]; each size must have the ratios 0.5, 1 and 2"
        )
    design = replace(
        design,
        affine="to_rpn.weight" in weights,
        cosine="head.classifier.bias" not in weights,
        class_agnostic=len(weights["head.regressor.weight"]) == 4,
        standardised=False,
    )
    module = built(lambda: FasterRcnn(resnet(checkpoint), design, classes)).cpu()
    own = {
        name: one.shape for name, one in trained(module).items() if not name.startswith(("res4", "head.res5"))
    }
    if own != {name: one.shape for name, one in weights.items()}:
        raise BoxgraftError(f"the heads in {source.path} are not those of a Faster R-CNN C4")
    weights |= _for_our_anchors(weights, design.anchors, module.rpn.anchors.cell_anchors[0])
    module.load_state_dict(weights, strict=False)
    return Network(checkpoint, design, stored(module))


def has_affine_layers(checkpoint: BackboneId) -> bool:
    """Whether DeFRCN's code wrote it, and not detectron2's own."""
    return "affine_rpn.weight" in read_detectron(checkpoint.folder()).rest


def check_classes(network: Network, images: Sequence[LabelledImage], classes: Sequence[str]) -> None:
    """A checkpoint doesn't name its classes, so the order that the caller gave is tried on labelled boxes."""
    label_of, module = {name: label for label, name in enumerate(classes)}, network.module
    holding = (
        (one for one in images if name in one.names and name in one.without_ignored().names)
        for name in classes
    )
    sums = torch.zeros(len(classes), len(classes))
    for image in track(
        list(dict.fromkeys(one for own in holding for one in islice(own, CHECKED))), "Checking classes"
    ):
        pixels, boxes, labels = TrainingImage.of(image, label_of).tensors(network.design)
        rois = module.rois(module(network.resnet.res3(pixels)), boxes[labels >= 0])
        sums.index_add_(
            0, labels[labels >= 0].cpu(), module.head.logits(module.head(rois))[:, 1:].softmax(1).cpu()
        )
    means = sums / sums.sum(1, keepdim=True)
    # A weak class may be taken for another, but its own objects still rouse its output most.
    misplaced = (means.amax(1) > 2 * means.diag()) & (means.amax(0) > 2 * means.diag())
    if misplaced.any():
        likely = [
            f"{classes[label]} is its class {int(means[label].argmax()) + 1}" for label in misplaced.nonzero()
        ]
        raise BoxgraftError(
            f"the checkpoint's classes are not in this order; it seems that {some(likely, 4)}: "
            "give them in its order with --classes"
        )


def _heads(source: DetectronWeights) -> dict[str, Tensor]:
    """Under our names, with the background's row first. A mask head is left behind."""
    if any(f"{layer}.weight" not in source.rest for layer in _LAYERS.values()) or any(
        name.startswith("roi_heads.box_head.") for name in source.rest
    ):
        raise BoxgraftError(
            f"{source.path} is no whole Faster R-CNN C4 of detectron2's; ImageNet weights go to --backbone"
        )
    weights = {
        f"{ours}.{part}": found[0] if ours in _AFFINE else found
        for ours, theirs in (_LAYERS | _AFFINE).items()
        for part in ("weight", "bias")
        if (found := source.rest.get(f"{theirs}.{part}")) is not None
    }
    return {
        name: one.roll(1, 0) if name.startswith("head.classifier") else one for name, one in weights.items()
    }


def _for_our_anchors(weights: dict[str, Tensor], sizes: Sequence[int], ours: Tensor) -> dict[str, Tensor]:
    """The RPN's last layers, so that they propose the same boxes from torchvision's anchors.

    detectron2 lists a cell's anchors size by size. torchvision lists them ratio by ratio, and rounds them.
    """
    order = torch.arange(len(ours)).view(len(sizes), len(RATIOS)).T.flatten()
    sides = torch.tensor([[size / ratio**0.5, size * ratio**0.5] for ratio in RATIOS for size in sizes])
    stretch = sides / (ours[:, 2:] - ours[:, :2])
    gain = torch.cat([stretch, torch.ones_like(stretch)], 1).flatten()
    offset = torch.cat([torch.zeros_like(stretch), stretch.log()], 1).flatten()
    rows = (4 * order[:, None] + torch.arange(4)).flatten()
    return {
        "rpn.head.cls_logits.weight": weights["rpn.head.cls_logits.weight"][order],
        "rpn.head.cls_logits.bias": weights["rpn.head.cls_logits.bias"][order],
        "rpn.head.bbox_pred.weight": weights["rpn.head.bbox_pred.weight"][rows] * gain[:, None, None, None],
        "rpn.head.bbox_pred.bias": weights["rpn.head.bbox_pred.bias"][rows] * gain + offset,
    }
