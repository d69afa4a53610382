"""Teaching a base's general proposer to box any object, and not only those of the base's classes.

A proposer that has met only labelled boxes takes a cup for a part of its table, and a racket for a part of
its player. So it trains on, with a box on each small thing that a segmenter finds in the same images.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import torch
from torch import Tensor

from boxgraft.data import LabelledImage
from boxgraft.inference.vit_base import VitBase
from boxgraft.progress import track
from boxgraft.runtime import launch
from boxgraft.runtime.extractor import Extractor
from boxgraft.runtime.threads import overlapped
from boxgraft.runtime.views import FeatureMaps
from boxgraft.structures import ops
from boxgraft.training.proposers import train_proposer
from boxgraft.training.scenes import Scene
from boxgraft.training.schedule import Schedule
from boxgraft.training.segmenter import Segmenter

SEGMENTED, PLAIN = 300, 150
"""Images: the most cluttered, and others that keep large objects in view. More of them add nothing."""
STEPS, RATE, BATCH = 700, 3e-3, 4
SAME, PART = 0.4, 0.15
"""A thing with this IoU is the labelled object. One that fills more of another box than this is its part."""
SMALLEST = 0.5
"""Patches in a box."""


def broadened(
    base: VitBase, images: Sequence[LabelledImage], segmenter: Segmenter, steps: int | None, seed: int
) -> VitBase:
    """The base's own classes are detected exactly as before."""
    ranked = sorted(images, key=lambda image: (-len(set(image.names)), -len(image.names)))
    cluttered, others = ranked[:SEGMENTED], ranked[SEGMENTED:]
    found = track(launch.sharded(segmenter.things, cluttered, overlapped), "Segmenting", len(cluttered))
    chosen = [with_things(image, things, base.patches) for image, things in found]
    chosen += others[:: len(others) // PLAIN + 1]
    maps = FeatureMaps(chosen, Extractor(base.backbone), base.patches).prepare()

    def scene(index: int) -> Scene:
        return Scene.of(maps.view(index), chosen[index], torch.zeros(1, 1), {})

    schedule = Schedule(steps or STEPS, RATE, BATCH)
    general = train_proposer(base.general, scene, range(len(maps)), schedule, seed=seed, title="Broadening")
    return replace(base, general=general)


def with_things(image: LabelledImage, things: Tensor, patches: int) -> LabelledImage:
    """A patch guesses only one box, so a large part would take the patches that its whole needs."""
    labelled = torch.tensor(image.xyxy)
    things = things[(ops.iou(things[:, None], labelled) < SAME).all(1)]
    every = torch.cat([labelled, things])
    share = ops.area(things)[:, None] / ops.area(every)
    part = ((ops.share_inside(things[:, None], every) > 0.8) & (share > PART) & (share < 1)).any(1)
    things = things[~part & (ops.area(things) * patches > SMALLEST * image.width * image.height)]
    return replace(
        image,
        xyxy=np.concatenate([image.xyxy, things.numpy()]),
        names=[*image.names, *[""] * len(things)],
        difficult=np.pad(image.difficult, (0, len(things))),
        crowd=np.pad(image.crowd, (0, len(things))),
    )
