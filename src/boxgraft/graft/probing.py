"""Fitting probes: a ridge regression of each class against all else in the lesson's images.

A row reads the coarse RoI feature, which far from everyday photos may hardly tell a class from its
surroundings. A probe reads the detail feature.
"""

from dataclasses import replace

import torch
from torch import Tensor

from boxgraft.graft.samples import UNKNOWN, Evidence, Samples, folds
from boxgraft.inference.classifier import Classifier
from boxgraft.inference.model import Model, Probe

POSITIVES, FOR_CLASS, NEGATIVES = 1200, 120, 800
"""Caps on the boxes, since the time grows with the cube of their number."""
PENALTY = 0.3
"""As a share of a feature's squared length."""
INSTANCE = 0.45
"""An unboxed thing that scores this much as a taught class may be one, and is no negative."""
FOLDS = 5
CLEAR, LEAST_CLEAR = 0.9, 0.3
"""The quantile of held-out values that is scaled to 1, and the least that it is taken to be."""


def with_probes(model: Model, evidence: Evidence, patches: int, generator: torch.Generator) -> Model:
    """A class that comes back keeps its earlier probes, whose examples may have looked quite different."""
    samples = Samples.join([*_positives(evidence, generator), _negatives(model, evidence, patches)])
    grafts = dict(model.taught)
    for name, row, worth in zip(
        evidence.names, _fit(samples, len(evidence.names)), evidence.worths, strict=True
    ):
        old = grafts[name].probe or Probe(row[None][:0], 0)
        grafts[name] = replace(grafts[name], probe=Probe(torch.cat([old.rows, row[None]]), old.worth + worth))
    return replace(model, grafts=tuple(grafts.values()))


def _positives(evidence: Evidence, generator: torch.Generator) -> list[Samples]:
    """For each class, its examples as detection sees them, and as many boxes around them as fit."""
    most, chosen = min(FOR_CLASS, max(POSITIVES // len(evidence.names), 2)), []
    for label in range(len(evidence.names)):
        for samples in (evidence.examples, evidence.positives):
            [own] = (samples.label == label).nonzero().unbind(1)
            chosen.append(samples[own[torch.randperm(len(own), generator=generator)[:most]]])
    return chosen


def _negatives(model: Model, evidence: Evidence, patches: int) -> Samples:
    others = evidence.others
    scores, winners = others.verdicts(Classifier(model, patches))
    taught = torch.isin(winners, torch.tensor([model.label_of[name] for name in evidence.names]))
    others = others[~((others.label == UNKNOWN) & taught & (scores > INSTANCE))]
    return others[others.quality.argsort(descending=True)[:NEGATIVES]]


def _fit(samples: Samples, classes: int) -> Tensor:
    """(K, D + 1), scaled so that a clear example that was held out gets 1 (Elkan and Noto, 2008)."""
    centre = samples.details.mean(0)
    centred, wanted = samples.details - centre, (samples.label[:, None] == torch.arange(classes)).float()
    penalty = PENALTY * samples.details.square().sum(1).mean()
    inverse = torch.linalg.inv(centred @ centred.T + penalty * torch.eye(len(samples)))
    dual = inverse @ (wanted - wanted.mean(0))
    weights = dual.T @ centred
    rows = torch.cat([weights, (wanted.mean(0) - weights @ centre)[:, None]], 1)
    for label in range(classes):
        [own] = (samples.label == label).nonzero().unbind(1)
        fold = folds(samples[own], FOLDS)
        # What a fit without these boxes would give them follows from the inverse.
        held = (own[fold == number] for number in fold.unique())
        values = torch.cat([1 - torch.linalg.solve(inverse[one][:, one], dual[one, label]) for one in held])
        rows[label] /= values.quantile(CLEAR).clamp(min=LEAST_CLEAR)
    return rows.half().float()  # the model file then stores it in half the room
