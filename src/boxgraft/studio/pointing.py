"""From a point in a photo to boxes for the object under it.

The object may be of a kind that no class covers, and of any size. So it is sought in the whole photo and in
two closer windows, both as a faint detection and as a region whose features are like those at the point.
"""

from collections.abc import Iterator

import torch
from torch import Tensor
from torch.nn import functional as F

from boxgraft import Detector
from boxgraft.data import LabelledImage, load_image
from boxgraft.detector.suggesting import faint_detections
from boxgraft.structures import Detections, ops
from boxgraft.studio.work import Corners

WINDOWS, PATCHES = (0.4, 0.16), 400
"""The sides of the closer windows, as shares of the photo's longer side, and the patches in each."""
LIKENESSES = (0.1, 0.2, 0.3, 0.4, 0.5, 0.6)
"""A region is grown to each of these cosines."""
DETECTION_WEIGHT, FAINTEST, FEWEST_PATCHES = 2, 0.02, 4
MOST, DISTINCT = 5, 0.6
"""So many boxes are proposed, which overlap by less than this IoU."""


@torch.no_grad()
def boxes_at(
    base: Detector, image: LabelledImage, x: float, y: float, found: Detections | None
) -> list[Corners]:
    """The likeliest first. `found` is what the taught model has found in the photo."""
    picture, point = load_image(image.source), torch.tensor([x, y])
    size = torch.tensor(picture.size)
    whole = torch.cat([torch.zeros(2), size])
    detected = [faint_detections(base, image, FAINTEST), *([found] if found else [])]
    views = [(whole, base.feature_map(image.source), detected)]
    for share in WINDOWS:
        side = (size.max() * share).clamp(min=16).minimum(size).int()
        corner = (point - side / 2).clamp(min=0).minimum(size - side).int()
        window = torch.cat([corner, corner + side])
        crop = picture.crop(tuple(window.tolist()))
        views.append((window.float(), base.feature_map(crop, PATCHES), [base.detect(crop, FAINTEST)]))

    rows = []
    for window, tokens, detected in views:
        origin = window[:2].repeat(2)
        cell = (ops.sizes(window) / torch.tensor([tokens.shape[1], tokens.shape[0]])).repeat(2)
        column, row = ((point - window[:2]) / cell[:2]).int().tolist()
        offers = [(box * cell, score) for box, score in _regions(tokens, row, column)]
        for each in detected:
            offers += zip(torch.tensor(each.xyxy), (DETECTION_WEIGHT * each.scores).tolist(), strict=True)
        for box, score in ((box + origin, score) for box, score in offers):
            cut = ((box - window).abs() < 0.02 * ops.sizes(window)[0]) & (window != whole)
            off_centre = (2 * (ops.centres(box) - point) / ops.sizes(box)).abs()
            if not cut.any() and (off_centre < 1).all():
                rows.append(
                    [*box.tolist(), score * float(((1 - off_centre) / (1 + off_centre)).prod().sqrt())]
                )
    return _agreed(*torch.tensor(rows).view(-1, 5).split(4, 1))


def _regions(tokens: Tensor, row: int, column: int) -> Iterator[tuple[Tensor, float]]:
    """Boxes, in patches, of connected regions around one patch, each with its contrast to its rim."""
    tokens = F.normalize(tokens - tokens.mean((0, 1)), dim=2)
    seed = min(row, tokens.shape[0] - 1), min(column, tokens.shape[1] - 1)
    likeness = tokens @ tokens[seed]
    region = torch.zeros_like(likeness, dtype=torch.bool)
    region[seed] = True
    for least in reversed(LIKENESSES):
        while (new := _rim(region) & (likeness > least)).any():
            region |= new
        if region.sum() >= FEWEST_PATCHES and (rim := _rim(region)).any():
            places = region.nonzero().flip(1)
            fit = tokens @ F.normalize(tokens[region].mean(0), dim=0)
            contrast = max(float(fit[region].mean() - fit[rim].mean()), 0)
            yield torch.cat([places.amin(0), places.amax(0) + 1]), contrast


def _rim(region: Tensor) -> Tensor:
    wide = F.pad(region, (1, 1, 1, 1))
    return (wide[:-2, 1:-1] | wide[2:, 1:-1] | wide[1:-1, :-2] | wide[1:-1, 2:]) & ~region


def _agreed(boxes: Tensor, scores: Tensor) -> list[Corners]:
    """Boxes that several views agree on come first."""
    overlaps = ops.iou(boxes[:, None], boxes)
    support = scores * ((overlaps**2 * (overlaps > 0.5)) @ scores)
    kept: list[int] = []
    for place in support[:, 0].argsort(descending=True).tolist():
        if len(kept) < MOST and (overlaps[place, kept] < DISTINCT).all():
            kept.append(place)
    return [tuple(box) for box in boxes[kept].tolist()]
