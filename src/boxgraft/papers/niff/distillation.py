"""The losses on replayed base features (section 3.4). Shapes: N features, pooled to D numbers."""

import torch
from torch import Tensor
from torch.nn import functional as F

from boxgraft.papers.defrcn.roi_head import RoiHead
from boxgraft.papers.niff.presets import Distillation


def replay_loss(
    teacher: RoiHead, student: RoiHead, rois: Tensor, labels: Tensor, weights: Distillation
) -> Tensor:
    """Equations 5 and 6 together."""
    each = torch.arange(len(labels), device=labels.device)
    with torch.no_grad():
        taught = teacher(rois)
    learned = student(rois)

    drift = (taught - learned)[:, None]
    for_class = teacher.classifier.weight[labels + 1, None]  # (N, 1, D)
    for_box = teacher.by_class(teacher.regressor.weight)[labels]  # (N, 4, D)
    features = sum((drift * rows).square().sum(2).mean() for rows in (for_class, for_box))  # equation 5
    regression = (
        (teacher.deltas(taught)[each, labels] - student.deltas(learned)[each, labels]).abs().sum(1).mean()
    )

    log_probabilities = student.logits(learned).log_softmax(1)
    if weights.confidence_as == "kl":
        wanted = teacher.logits(taught).softmax(1)  # which gives the new classes nothing
        confidence = F.kl_div(log_probabilities[:, : wanted.shape[1]], wanted, reduction="batchmean")
    else:
        confidence = F.nll_loss(log_probabilities, labels + 1)  # equation 6
    if weights.literal:
        confidence = confidence / (log_probabilities.shape[1] - 1)
    return weights.features * features + weights.regression * regression + weights.confidence * confidence
