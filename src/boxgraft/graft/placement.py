"""Where a lesson goes: which domain it joins, if any, and which proposer it starts from."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from statistics import fmean

import torch

from boxgraft.backbones.adapter import Adapter
from boxgraft.data import Dataset, LabelledImage
from boxgraft.graft.samples import GOOD, frozen_means
from boxgraft.graft.settings import Placing
from boxgraft.graft.support import spread
from boxgraft.heads.proposer import Proposer
from boxgraft.inference.domain import Domain
from boxgraft.inference.model import Model
from boxgraft.inference.vit_base import VitBase
from boxgraft.runtime.extractor import Extractor
from boxgraft.runtime.threads import overlapped
from boxgraft.runtime.views import FeatureMaps
from boxgraft.structures import ops
from boxgraft.training.scale import choose_scale

TIGHT = 0.65
"""A proposer finds an example if it has a good box of this IoU with it."""
TRIED_ON, COMPARED_ON = 12, 4
"""Images on which proposers are tried, and on which a lesson is compared with a domain."""


@dataclass(frozen=True)
class Placement:
    home: Domain | None
    """The domain of classes that are like the lesson's. One head must tell them all apart."""
    scale: int
    adapter: Adapter | None
    proposer: Proposer | None
    found: float
    """The share of the examples that it finds, as a mean over classes."""
    serves: bool
    """Whether it will do as it is."""


def place(
    model: Model, images: Sequence[LabelledImage], counts: Mapping[str, int], settings: Placing
) -> Placement:
    base = model.base.native
    examples = [image.without_ignored() for image in Dataset(images).only(counts)]
    wanted = choose_scale(examples, base.lowest) if isinstance(base, VitBase) else base.scale
    home = _home(model, spread(examples, counts, TRIED_ON), counts, wanted, settings)
    scale, adapter = (home.scale, home.adapter) if home else (wanted, None)
    if not isinstance(base, VitBase):
        return Placement(home, scale, None, None, 1, serves=True)

    maps = FeatureMaps(spread(examples, counts, TRIED_ON), Extractor(base.backbone, adapter), scale)
    # So few examples would tune no better proposer, so where the two disagree they may well be loose.
    returning = home and all(
        name in home.classes and n <= home.classes[name].boxes for name, n in counts.items()
    )
    proposers = [*(home.proposers[::-1] if home else ()), *([] if adapter else [base.proposer, base.general])]
    best = None
    for proposer in dict.fromkeys(proposers):
        tight, rough, overlaps = _try(proposer, maps)
        stays = returning and home and proposer in home.proposers and fmean(rough) >= settings.found_again
        serves = bool(stays) or (min(tight) >= settings.found and min(overlaps) >= settings.overlap)
        placement = Placement(home, scale, adapter, proposer, fmean(tight), serves)
        if serves:
            return placement
        # The base's own is no start for tuning: it shuns what it never met.
        if proposer is not base.proposer and (best is None or placement.found > best.found):
            best = placement
    return best or placement


def _home(
    model: Model, examples: Sequence[LabelledImage], counts: Mapping[str, int], scale: int, settings: Placing
) -> Domain | None:
    base, few = model.base.native, examples[:: max(len(examples) // COMPARED_ON, 1)]

    def likeness(domain: Domain) -> float:
        if not (scale / 4 <= domain.scale <= 4 * scale or domain.classes.keys() & counts.keys()):
            return 0
        return domain.likeness(base, frozen_means(base, few, base.scale if domain.adapter else domain.scale))

    alike = [likeness(domain) for domain in model.domains]
    return model.domains[alike.index(max(alike))] if alike and max(alike) >= settings.related else None


def _try(proposer: Proposer | None, maps: FeatureMaps) -> list[list[float]]:
    """For each class: the share found tightly, the share found at all, and the mean IoU of the best boxes."""
    by_class = defaultdict(list)
    proposed = overlapped(lambda index: maps.view(index).propose(proposer, GOOD / 3), range(len(maps)))
    for image, proposals in zip(maps.images, proposed, strict=True):
        truth = torch.tensor(image.xyxy)
        iou = ops.iou(truth[:, None], proposals.boxes)
        hits = ((iou > TIGHT) & (proposals.quality > GOOD)).any(1)
        quality, best = proposals.matching(truth)
        for number, name in enumerate(image.names):
            overlap = float(iou[number, best[number]]) if quality[number] else 0
            by_class[name].append((bool(hits[number]), bool(quality[number] > GOOD), overlap))
    return [[fmean(row[column] for row in rows) for rows in by_class.values()] for column in range(3)]
