"""Joining two models that were taught from one base."""

from dataclasses import replace

import torch

from boxgraft.inference.base import NativeBase
from boxgraft.inference.domain import RELATED, Domain
from boxgraft.inference.model import Lesson, Model


def joined(ours: Model, theirs: Model) -> Model:
    """The bases must be the same, and names that mean one class must be spelled alike."""
    base, domains = ours.base.native, list(ours.domains)
    shared = [one for one in theirs.lessons if one in ours.lessons]
    for domain in theirs.domains:
        # What both have from a common ancestor counts once.
        domain = domain.without({name for name in domain.classes if _inherited(name, ours, theirs, shared)})
        if not domain.classes:
            continue
        homes = [number for number, one in enumerate(domains) if _related(one, domain, base)]
        if homes:
            domains[homes[0]] += domain
        else:
            domains.append(domain)
    corrections = [
        one
        for one in theirs.corrections
        if not any(
            one.name == own.name and torch.equal(one.wrong.mean, own.wrong.mean) for own in ours.corrections
        )
    ]
    return replace(
        ours,
        domains=tuple(domains),
        corrections=(*ours.corrections, *corrections),
        hidden=tuple(name for name in ours.hidden if name in theirs.hidden),
        lessons=(*ours.lessons, *(one for one in theirs.lessons if one not in shared)),
    )


def _inherited(name: str, ours: Model, theirs: Model, shared: list[Lesson]) -> bool:
    """Whether they have nothing on this class that we lack."""
    marked = [
        one for domain in theirs.domains for one in domain.negatives if one.marked and name in one.names
    ]
    known = [one.cluster.features.mean for domain in ours.domains for one in domain.negatives if one.marked]
    return (
        name in ours.grafted
        and all(lesson in shared for lesson in theirs.lessons if name in lesson.boxes)
        and all(any(torch.equal(one.cluster.features.mean, mean) for mean in known) for one in marked)
    )


def _related(one: Domain, other: Domain, base: NativeBase) -> bool:
    def likeness(domain: Domain, of: Domain) -> float:
        return domain.likeness(base, {name: each.look for name, each in of.classes.items()})

    same_pass = (one.scale, one.adapter) == (other.scale, other.adapter)
    return same_pass and max(likeness(one, other), likeness(other, one)) >= RELATED
