"""How a lesson went, judged on examples that were held out of all its training."""

from dataclasses import astuple, dataclass, fields
from operator import itemgetter

import torch
from torch.nn import functional as F

from boxgraft import notebook
from boxgraft.graft.held_out import HeldOut
from boxgraft.inference.base import NativeBase
from boxgraft.inference.domain import Domain

ENOUGH_BOXES, WELL, CONFUSED = 5, 0.7, 0.2
FORGED = 64


@dataclass(frozen=True)
class ClassReport:
    name: str
    boxes: int
    """The examples in this lesson. An earlier class that the lesson hurt has none."""
    held_out: float | None
    """The share of held-out examples that were found at the default threshold. None if there were none."""
    confused_with: str | None
    advice: str
    f1: float | None = None
    """On those examples, in percent."""


@dataclass(frozen=True)
class LessonReport:
    classes: list[ClassReport]
    notes: list[str]
    f1: float | None = None
    """Over the held-out examples of all the lesson's classes, in percent."""

    def _repr_html_(self) -> str:
        heading = [field.name.replace("_", " ") for field in fields(ClassReport)]
        table = notebook.table(heading, map(astuple, self.classes))
        return table + "".join(map(notebook.paragraph, self.notes)) or notebook.paragraph("No lesson.")


def class_reports(
    counts: dict[str, int],
    held_out: HeldOut,
    domain: Domain,
    base: NativeBase,
    shown: list[str],
    generator: torch.Generator,
) -> list[ClassReport]:
    """A row for each class of the lesson, which `domain` holds, then for each of `shown` that it hurt."""
    by_class = held_out.evaluation.by_class if held_out.evaluation else {}
    losses = {old: loss for old, loss in _losses(counts, domain, base, generator).items() if old in shown}
    reports = []
    for name, boxes in counts.items():
        point = by_class[name].at_threshold if name in by_class else None
        tried = point.right + point.missed if point else 0
        rivals = (
            {each: n / tried for each, n in held_out.taken[name].most_common() if each != name}
            if point
            else {}
        )
        rivals = {each: share for each, share in rivals.items() if share >= CONFUSED}
        # The images of an earlier class are gone, but what is mistaken one way is mistaken the other way too.
        losses = {old: (name, share) for old, share in rivals.items() if old not in counts} | losses
        rival = next(iter([*rivals, *(old for old, (new, _) in losses.items() if new == name)]), None)
        if rival:
            advice = f"add examples that differ from {rival}, or mark its mistakes as wrong"
        elif point and point.recall < 100 * WELL:
            advice = "needs more examples, from more varied images"
        else:
            advice = f"{ENOUGH_BOXES} or more boxes would be safer" * (
                domain.classes[name].boxes < ENOUGH_BOXES
            )
        reports.append(
            ClassReport(
                name, boxes, point.recall / 100 if point else None, rival, advice, point.f1 if point else None
            )
        )
    return reports + [
        ClassReport(old, 0, None, new, f"may now lose about {share:.0%} to {new}: add examples of both")
        for old, (new, share) in losses.items()
    ]


def _losses(
    counts: dict[str, int], domain: Domain, base: NativeBase, generator: torch.Generator
) -> dict[str, tuple[str, float]]:
    """Each earlier class that loses many of its forged features: which class takes them, and the share."""
    head, names, statistics, losses = domain.head(base), list(domain.classes), base.statistics, {}
    for label, old in enumerate(base.classes):
        if old not in domain.classes:
            forged = statistics.settled(statistics.gaussian(label).forge(FORGED, generator))
            means = torch.stack([one.examples.features.mean for one in domain.classes.values()])
            taker = names[int(statistics.likeness(statistics.means[label, None], means).argmax())]
            losses[old] = taker, float((head.inside(forged) > 0.5).float().mean())
    for old, one in domain.classes.items():
        if old not in counts:
            features, details = (each.forge(FORGED, generator) for each in vars(one.examples).values())
            # Forged features vary less than new ones, so they would win even a near tie every time.
            shares = F.normalize(head(features, details), p=1).mean(0).tolist()
            losses[old] = max(((name, shares[names.index(name)]) for name in counts), key=itemgetter(1))
    return {old: loss for old, loss in losses.items() if loss[0] in counts and loss[1] >= CONFUSED}
