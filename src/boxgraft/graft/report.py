"""How a lesson went, judged on examples that were held out of the classifier."""

from collections import Counter, defaultdict
from dataclasses import astuple, dataclass, fields, replace

import torch

from boxgraft import notebook
from boxgraft.defaults import THRESHOLD
from boxgraft.graft.rows import with_grafts
from boxgraft.graft.samples import Evidence, folds
from boxgraft.inference.classifier import Classifier, logits
from boxgraft.inference.model import Model

FOLDS = 3
ENOUGH_BOXES, WELL, CONFUSED = 5, 0.7, 0.2


@dataclass(frozen=True)
class ClassReport:
    name: str
    boxes: int
    held_out: float | None
    """The share of examples found at the default threshold when the classifier was fitted without them.

    The proposer has seen them, so new images fare somewhat worse. None if there was only one.
    """
    confused_with: str | None
    advice: str


@dataclass(frozen=True)
class LessonReport:
    classes: list[ClassReport]
    notes: list[str]

    def _repr_html_(self) -> str:
        heading = [field.name.replace("_", " ") for field in fields(ClassReport)]
        table = notebook.table(heading, map(astuple, self.classes))
        return table + "".join(map(notebook.paragraph, self.notes)) or notebook.paragraph("No lesson.")


def assess(
    before: Model, after: Model, evidence: Evidence, branch: int, generator: torch.Generator
) -> list[ClassReport]:
    """`before` has the lesson's branch, and not yet its grafts."""
    verdicts = _cross_validate(before, evidence, branch, generator)
    reports = []
    for name, boxes in zip(evidence.names, evidence.counts, strict=True):
        tally = Counter(verdicts[name])
        held_out = tally[name] / tally.total() if tally else None
        rivals = [
            each
            for each, n in tally.most_common()
            if each not in (name, None) and n >= CONFUSED * tally.total()
        ]
        rival = rivals[0] if rivals else _robbed(before, after, name, generator)
        if rival:
            advice = f"add examples that differ from {rival}, or mark its mistakes as wrong"
        elif held_out is not None and held_out < WELL:
            advice = "needs more examples, from more varied images"
        else:
            advice = (
                f"{ENOUGH_BOXES} or more boxes would be safer"
                if after.taught[name].features.count < ENOUGH_BOXES
                else ""
            )
        reports.append(ClassReport(name, boxes, held_out, rival, advice))
    return reports


def _cross_validate(
    model: Model, evidence: Evidence, branch: int, generator: torch.Generator
) -> dict[str, list[str | None]]:
    """For each class, the name that each held-out example got, or None if it was missed."""
    examples = evidence.examples
    fold = torch.full((len(examples),), -1)
    for label in examples.label.unique():
        if (own := examples.label == label).sum() > 1:
            fold[own] = folds(examples[own], FOLDS)
    verdicts = defaultdict(list)
    for number in fold[fold >= 0].unique():
        held = examples[fold == number]
        positives = evidence.positives[~torch.isin(evidence.positives.example, held.example)]
        trial = with_grafts(model, replace(evidence, positives=positives), branch, generator)
        scores, winners = held.verdicts(Classifier(trial, model.branches[branch].patches))
        for label, best, winner in zip(held.label.tolist(), scores.tolist(), winners.tolist(), strict=True):
            verdicts[evidence.names[label]].append(trial.names[winner] if best >= THRESHOLD else None)
    return verdicts


def _robbed(before: Model, after: Model, name: str, generator: torch.Generator) -> str | None:
    """The base class that loses most of its forged features to `name`, if it loses many."""
    row = 1 + len(after.base.classes) + list(after.taught).index(name)
    statistics, losses = before.base.statistics, {}
    for label, old in enumerate(before.base.classes):
        if old != name and old in after.classes:
            forged = statistics.settled(statistics.gaussian(label).forge(50, generator))
            losses[old] = float((logits(forged, after.rows).argmax(1) == row).float().mean())
    worst = max(losses, key=losses.__getitem__, default=None)
    return worst if worst and losses[worst] >= CONFUSED else None
