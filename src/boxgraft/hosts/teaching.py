"""Teaching a model that has a host. Grafts are fitted on the base alone, with none of the host's data."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import replace

import torch

from boxgraft.data import LabelledImage, name_key
from boxgraft.defaults import THRESHOLD
from boxgraft.errors import BoxgraftError
from boxgraft.evaluation import SYNONYMS
from boxgraft.graft.lesson import graft
from boxgraft.graft.report import LessonReport
from boxgraft.graft.support import SupportSet, count_examples
from boxgraft.hosts.frozen import FrozenHost
from boxgraft.hosts.identity import HostId
from boxgraft.hosts.protocol import Host
from boxgraft.inference.families import view_of
from boxgraft.inference.model import Correction, Hosting, Model
from boxgraft.inference.pipeline import likeness
from boxgraft.progress import track
from boxgraft.statistics.gaussian import Gaussian

TOGETHER = 0.8
"""The `likeness` from which two wrong boxes are one mistake."""


def refuse_host(model: Model, need: str, instead: str) -> None:
    if model.host:
        raise BoxgraftError(
            f"{need}, and the host {model.host.identity.name} stays frozen and apart: {instead}"
        )


def with_host(model: Model, identity: HostId) -> Model:
    """`model`'s grafts beside this host. What was hidden or corrected of an earlier host stays so."""
    if model.rcnn or model.imprinting:
        raise BoxgraftError(
            "only grafts on a `dinov2` base can stand beside a host: teach them to the starter"
        )
    before = model.host.identity.classes if model.host else ()
    spelling = {name_key(name): name for name in [*before, *model.taught]}
    classes = tuple(spelling.get(name_key(name), name) for name in identity.classes)
    kept = [one for one in model.host.corrections if one.name in classes] if model.host else []
    model = replace(
        model,
        host=Hosting(replace(identity, classes=classes), tuple(kept)),
        hidden=tuple(name for name in model.hidden if name in before and name in classes),
        corrections=tuple(one for one in model.corrections if one.name in model.taught),
    )
    return _in_words(model, classes)


def graft_beside_host(
    model: Model, opened: Host | None, support: SupportSet, steps: int | None, seed: int
) -> tuple[Model, LessonReport]:
    """The host runs only on pictures that are said to hold nothing of its classes."""
    assert model.host
    host, taught = model.host, {*model.taught, *support.counts}
    vouched = support.wrong if support.counts else [*support.wrong, *support.images]
    empty = [image for image in vouched if not image.names]
    absent = [name for name in support.absent if name in model.inborn]
    mistakes = _boxed(support.wrong, model.inborn)
    if absent:
        mistakes += _false_alarms(FrozenHost(host.identity, opened), empty, absent)

    own = replace(
        support,
        absent=[name for name in support.absent if name in taught],
        wrong=[*_boxed(support.wrong, taught), *(image for image in support.wrong if not image.names)],
    )
    grafted, report = graft(replace(_in_words(model, support.counts), host=None), own, steps, seed)
    if mistakes and not own.counts and len(grafted.corrections) == len(model.corrections):
        report = LessonReport([], support.notes)  # it would say that nothing changed
    host = replace(host, corrections=_corrections(model, host.corrections, mistakes))
    counts = count_examples(mistakes)
    notes = [f"Boxes that the host will no longer call {name}: {count}." for name, count in counts.items()]
    return replace(grafted, host=host), replace(report, notes=[*report.notes, *notes])


def _in_words(model: Model, names: Iterable[str]) -> Model:
    """The base's classes under these names, where one is the same thing: its `sofa` is a host's `couch`.

    A graft of that name then adds to the base's row, where it would otherwise have to fight it.
    """
    wanted = {name_key(name): name for name in [*model.inborn, *model.taught, *names]}
    held = set(map(name_key, model.base.classes)) | set(map(name_key, model.taught))
    for pairs in SYNONYMS.values():
        for one, other in [*pairs, *(pair[::-1] for pair in pairs)]:
            if other in wanted and other not in held:
                wanted.setdefault(one, wanted[other])
    classes = tuple(wanted.get(name_key(name), name) for name in model.base.classes)
    return replace(model, base=replace(model.base, classes=classes))


def _boxed(images: Sequence[LabelledImage], names: Collection[str]) -> list[LabelledImage]:
    """Only these classes' boxes. An image left with none goes, since it would pass for an empty one."""
    kept = (image.select([name in names for name in image.names]) for image in images)
    return [image for image in kept if image.names]


def _false_alarms(
    host: FrozenHost, empty: Sequence[LabelledImage], names: Collection[str]
) -> list[LabelledImage]:
    """Pictures with nothing in them, boxed with what the host takes for one of `names`."""
    boxed = []
    for image in track(empty, "Checking empty pictures"):
        boxes, scores, labels = host.detect(image)
        shown = scores >= THRESHOLD
        given = [host.identity.classes[label] for label in labels[shown].tolist()]
        boxed.append(image.with_boxes(boxes[shown].numpy(), given))
    return _boxed(boxed, names)


def _corrections(
    model: Model, old: Sequence[Correction], wrong: Sequence[LabelledImage]
) -> tuple[Correction, ...]:
    """Mistakes that look the same share one mean. A mean of unlike ones would resemble none of them."""
    corrections = list(old)
    for image in track(wrong, "Learning the host's mistakes"):
        features = view_of(model, image, model.branches[0].patches).features(torch.tensor(image.xyxy))
        for name, feature in zip(image.names, features[:, None], strict=True):
            seen = Gaussian(1, feature[0], feature[:0])
            for number, one in enumerate(corrections):
                if one.name == name and likeness(model, feature, one.wrong.mean[None]) > TOGETHER:
                    corrections[number] = replace(one, wrong=one.wrong.merged(seen))
                    break
            else:
                corrections.append(Correction(name, seen, certain=True))
    return tuple(corrections)
