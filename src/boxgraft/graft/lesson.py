"""The default way to learn: Expandable-RCNN's sampling and frozen detector, with NIFF's forged features."""

from dataclasses import replace

from boxgraft.errors import BoxgraftError
from boxgraft.graft.corrections import (
    false_alarms,
    trusts_empty_pictures,
    with_corrections,
    with_decoys,
    without_contradicted,
)
from boxgraft.graft.placement import place
from boxgraft.graft.probing import with_probes
from boxgraft.graft.report import LessonReport, assess
from boxgraft.graft.rows import with_grafts
from boxgraft.graft.samples import gather
from boxgraft.graft.support import SupportSet, count_examples
from boxgraft.inference.model import Lesson, Model
from boxgraft.text import some
from boxgraft.training.loop import seeded


def graft(model: Model, support: SupportSet, steps: int | None, seed: int) -> tuple[Model, LessonReport]:
    if support.base_images:
        raise BoxgraftError("a graft needs no base images: leave out the base data")
    generator = seeded(seed)
    classes, notes = [], list(support.notes)
    empty = [image for image in support.images if not image.names]
    if support.counts:
        if model.imprinting:
            raise BoxgraftError(
                f"this model's classes were imprinted ({some(list(model.taught))}), and a graft needs the "
                "base's own rows: use --method imprint, or forget them first"
            )
        placed = place(model, support.images, support.counts, steps, seed)
        branch = placed.model.branches[placed.branch]
        evidence = gather(support.images, placed.view_at, support.counts, branch.proposer, generator)
        model = with_grafts(without_contradicted(placed.model, evidence), evidence, placed.branch, generator)
        model = with_decoys(model, evidence, branch.patches)
        lesson = Lesson("graft", support.counts, len(support.images), branch.patches, placed.steps)
        model = replace(model, lessons=(*model.lessons, lesson))
        classes = assess(placed.model, model, evidence, placed.branch, seeded(seed, "report"))
        if empty and not trusts_empty_pictures(model, evidence, branch.patches):
            notes.append(
                f"Pictures without boxes that were taken as unlabelled: {len(empty)}. Instances seem to be "
                "left unboxed. If they hold nothing, give them as wrong."
            )
            empty = []
        # Probes know these boxes by heart, so they come after every step that judges them.
        model = with_probes(model, evidence, branch.patches, generator)

    empty += [image for image in support.wrong if not image.names]
    wrong = [*support.wrong, *false_alarms(model, empty, support.absent)]
    model = with_corrections(model, wrong, generator)
    notes += [f"Boxes learned as not being {name}: {count}." for name, count in count_examples(wrong).items()]
    if not (classes or notes):
        notes.append("The empty pictures gave no false alarm, so nothing changed.")
    return model, LessonReport(classes, notes)
