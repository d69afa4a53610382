"""From the features of boxes to the probability of each name."""

from collections.abc import Callable

import torch
from torch import Tensor
from torch.nn import functional as F

from boxgraft.assembly.discriminants import Gate, Ranker
from boxgraft.assembly.parts import Correction, Model

LEAST_KEPT = 0.05
"""Of its probability, by a box that only looks like a decoy. It is hidden, but still ranks."""
WORTH_DETAIL = 0.002
"""A box whose taught classes have less probability than this isn't looked at closely."""


def logits(features: Tensor, rows: Tensor) -> Tensor:
    """(N, 1 + C): the background's zero, then each row's logit."""
    return F.pad(F.linear(features, rows[:, :-1], rows[:, -1]), (1, 0))


def gate_of(model: Model, correction: Correction) -> Gate:
    base = model.base
    if correction.name in base.classes:
        return Gate(base.statistics.gaussian(base.classes.index(correction.name)), correction.wrong)
    return Gate(model.taught[correction.name].details, correction.wrong)


class Classifier:
    """One softmax over all rows, on every branch. So what a new class claims, an old one loses."""

    def __init__(self, model: Model, patches: int) -> None:
        self.model = model
        self.row_labels = torch.tensor([model.label_of[name] for name in model.row_names])
        here = {
            len(model.base.classes) + number: graft
            for number, graft in enumerate(model.grafts)
            if any(model.branches[branch].patches == patches for branch in graft.branches)
        }
        self.ranked = torch.tensor(list(here), dtype=torch.long)
        self.ranker = Ranker([graft.details for graft in here.values()]) if len(here) > 1 else None
        judged = {*model.base.classes, *(graft.name for graft in here.values())}
        self.gates = [(one, gate_of(model, one)) for one in model.corrections if one.name in judged]

    def probabilities(self, features: Tensor, details_of: Callable[[Tensor], Tensor]) -> Tensor:
        """(N, names). `details_of` gives the detail features of the boxes at some indices."""
        by_row = logits(features, self.model.rows).softmax(1)[:, 1:]
        close = (by_row[:, self.ranked].sum(1) > WORTH_DETAIL).nonzero()[:, 0]
        details = details_of(close)
        if self.ranker:
            group = (close[:, None], self.ranked)
            by_row[group] = self.ranker.share_out(by_row[group], details)
        by_name = by_row.new_zeros(len(features), len(self.model.names)).index_add_(
            1, self.row_labels, by_row
        )

        kept = torch.ones_like(by_name)
        for correction, gate in self.gates:
            coarse = correction.name in self.model.base.classes
            place = (slice(None) if coarse else close, self.model.label_of[correction.name])
            passes = gate.passes(features if coarse else details)
            kept[place] = kept[place].minimum(passes if correction.certain else passes.clamp(min=LEAST_KEPT))
        return by_name * kept
