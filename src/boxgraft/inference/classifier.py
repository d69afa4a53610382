"""From the features of boxes to the probability of each name."""

from collections.abc import Callable

import torch
from torch import Tensor
from torch.nn import functional as F

from boxgraft.heads.discriminants import Gate, Ranker
from boxgraft.inference.model import Correction, Model
from boxgraft.inference.probes import Probes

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
        self.model, self.rows = model, model.rows
        self.row_labels = torch.tensor([model.label_of[name] for name in model.row_names])
        here = {
            len(model.base.classes) + number: graft
            for number, graft in enumerate(model.grafts)
            if any(model.branches[branch].patches == patches for branch in graft.branches)
        }
        self.ranked = torch.tensor(list(here), dtype=torch.long)
        ranks = len(here) > 1 and not model.imprinting
        self.ranker = Ranker([graft.details for graft in here.values()]) if ranks else None
        probes = {column: graft.probe for column, graft in here.items() if graft.probe}
        self.probes = Probes(probes) if probes else None
        self.base_gates, self.taught_gates = [], []
        for one in model.corrections:
            if one.name in model.base.classes:
                self.base_gates.append((one, gate_of(model, one)))
            elif one.certain or self._still_claims(one, [graft.name for graft in here.values()]):
                self.taught_gates.append((one, gate_of(model, one)))

    def probabilities(self, features: Tensor, details_of: Callable[[Tensor], Tensor]) -> Tensor:
        """(N, names). `details_of` gives the detail features of the boxes at some indices."""
        base = len(self.model.base.classes)
        imprinting = self.model.imprinting
        raw = logits(imprinting.embed(features) if imprinting else features, self.rows)
        by_row = raw.softmax(1)[:, 1:]
        by_name = self._by_name(by_row)
        if self.ranker or self.probes or self.taught_gates:
            [close] = (by_row[:, base:].sum(1) > WORTH_DETAIL).nonzero().unbind(1)
            by_name[close] = self._closely(by_row[close], raw[close, : 1 + base], details_of(close))
        return by_name * self._kept(self.base_gates, features) if self.base_gates else by_name

    def scores(self, probabilities: Tensor, quality: Tensor) -> Tensor:
        """(N, names). A `dinov2` quality is about an IoU squared, so a sure box scores about its IoU."""
        if self.model.rcnn:
            return probabilities * (quality[:, None] > 0)
        return (probabilities * quality[:, None]).sqrt()

    def _by_name(self, by_row: Tensor) -> Tensor:
        """A base class that was given more examples has two rows."""
        if self.model.row_names == self.model.names:
            return by_row.clone()
        return by_row @ F.one_hot(self.row_labels, len(self.model.names)).float()

    def _closely(self, by_row: Tensor, base_logits: Tensor, details: Tensor) -> Tensor:
        """The probability of each name, after the ranker, the probes and the taught classes' gates."""
        if self.ranker:
            shares = self.ranker.share_out(by_row[:, self.ranked], details)
            by_row = by_row.scatter(1, self.ranked.expand_as(shares), shares)
        if self.probes:
            room = 1 - by_row[:, : len(self.model.base.classes)].sum(1, keepdim=True)
            by_row = self.probes.weigh(by_row, room.clamp(min=0), details)
        by_name = self._by_name(by_row)
        # What a taught class loses goes where it came from: a horse that is no cow is a horse again.
        lost = by_name * (1 - self._kept(self.taught_gates, details))
        returned = lost.sum(1, keepdim=True) * base_logits.softmax(1)[:, 1:]
        return by_name - lost + F.pad(returned, (0, by_name.shape[1] - returned.shape[1]))

    def _still_claims(self, decoys: Correction, ranked: list[str]) -> bool:
        """Decoys may have been taught as classes since. The ranker then sorts them better than a gate."""
        if decoys.name not in ranked:
            return False
        if self.ranker is None:
            return True
        forged = decoys.wrong.forge(64, torch.Generator().manual_seed(0))
        shares = self.ranker.share_out(torch.ones(len(forged), len(ranked)), forged)
        return bool((shares.argmax(1) == ranked.index(decoys.name)).float().mean() > 0.3)

    def _kept(self, gates: list[tuple[Correction, Gate]], features: Tensor) -> Tensor:
        """(N, names): the share of probability that passes each name's strictest gate."""
        kept = features.new_ones(features.shape[0], len(self.model.names))
        for correction, gate in gates:
            label = self.model.label_of[correction.name]
            passes = gate.passes(features).clamp(min=0 if correction.certain else LEAST_KEPT)
            kept[:, label] = kept[:, label].minimum(passes)
        return kept
