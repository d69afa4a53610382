"""The default way to learn: Expandable-RCNN's sampling and class means, on statistics that stand in for old
images as NIFF's do."""

from contextlib import suppress
from dataclasses import replace

from boxgraft.errors import BoxgraftError
from boxgraft.graft.adapting import adapted_fits, promising
from boxgraft.graft.corrections import false_alarms, overruled, with_corrections
from boxgraft.graft.examples import Examples
from boxgraft.graft.fitting import Fit, Fitter
from boxgraft.graft.placement import Placement, place
from boxgraft.graft.report import LessonReport, class_reports
from boxgraft.graft.settings import GraftSettings
from boxgraft.graft.support import SupportSet, count_examples
from boxgraft.graft.tuning import frozen_fit, pass_of
from boxgraft.inference.domain import Domain
from boxgraft.inference.model import Lesson, Model
from boxgraft.text import some
from boxgraft.training.loop import seeded
from boxgraft.training.scale import too_small


def graft(
    model: Model, support: SupportSet, settings: GraftSettings, effort: str, steps: int | None, seed: int
) -> tuple[Model, LessonReport]:
    if support.base_images:
        raise BoxgraftError("a graft needs no base images: leave out the base data")
    report, empty = LessonReport([], []), [image for image in support.images if not image.names]
    if support.counts:
        model, report, skipped = _taught(model, support, settings, effort, steps, seed)
        if empty and skipped:
            report.notes.insert(
                0,
                f"Pictures without boxes that were taken as unlabelled: {len(empty)}. Instances seem to be "
                "left unboxed. If they hold nothing, give them as wrong.",
            )
            empty = []
    empty += [image for image in support.wrong if not image.names]
    wrong = [*support.wrong, *false_alarms(model, empty, support.absent)]
    notes = [*support.notes, *report.notes]
    notes += [f"Boxes learned as not being {name}: {count}." for name, count in count_examples(wrong).items()]
    if not (report.classes or notes):
        notes.append("The empty pictures gave no false alarm, so nothing changed.")
    return with_corrections(model, wrong, seeded(seed)), replace(report, notes=notes)


def _taught(
    model: Model, support: SupportSet, settings: GraftSettings, effort: str, steps: int | None, seed: int
) -> tuple[Model, LessonReport, bool]:
    """The model with the lesson's examples, the report, and whether pictures seem to have been skipped."""
    base, counts, notes = model.base.native, support.counts, list[str]()
    if model.base is not base and model.base.learned:
        raise BoxgraftError(
            f"this model's classes were imprinted ({some(model.base.learned)}), and a graft needs the "
            "base's own rows: use --method imprint, or forget them first"
        )
    known = {mark for lesson in model.lessons for mark in lesson.examples}
    fitter = Fitter(base, Examples.of(support.images, counts, known, seeded(seed, "folds")), settings, seed)
    placed = place(model, support.images, counts, settings.placing)
    fit = _best_fit(fitter, placed, effort, steps, notes)

    domain, home = fit.calibrated(), placed.home
    if home and domain.adapter == home.adapter:
        domain = overruled(home, domain, base) + domain
    domains = [domain if one is home else one for one in model.domains] + [domain] * (home is None)
    rows = class_reports(counts, fit.held_out, domain, base, model.classes, seeded(seed, "report"))
    if placed.proposer and (
        small := [name for name in too_small(support.images, domain.scale) if name in counts]
    ):
        notes.append(
            f"These are too small in their pictures to be found well: {some(small)}. "
            "Use closer pictures, or crop these."
        )
    scored = fit.held_out.evaluation
    if scored and not fit.held_out.coverage.complete:
        notes.append("Some instances seem to be unboxed, so the held-out figures leave out false alarms.")

    figures = {row.name: round(row.f1, 1) for row in rows if row.f1 is not None}
    lesson = Lesson(
        "graft",
        counts,
        len(support.images),
        domain.scale,
        fit.steps,
        held_out=figures,
        examples=fitter.examples.hashes,
    )
    model = replace(model, domains=tuple(domains)).after(lesson)
    return (
        model,
        LessonReport(rows, notes, scored.overall.f1 if scored else None),
        fit.held_out.coverage.skipped,
    )


def _best_fit(fitter: Fitter, placed: Placement, effort: str, steps: int | None, notes: list[str]) -> Fit:
    """The frozen fit, or an adapted one if that was called for and did better."""
    through = pass_of(fitter, placed.scale, placed.adapter)
    frozen, finished = frozen_fit(fitter, through, placed, steps)
    if placed.proposer is None or effort == "quick":
        return finished()
    if effort == "auto" and (steps is not None or not promising(fitter, frozen, through)):
        return finished()
    if placed.home and not _supersedes(fitter.examples.counts, placed.home):
        notes.append(
            f"The backbone was not adapted to this lesson, since {some(list(placed.home.classes))} "
            "rest on it as it is. To adapt it, teach them all in one lesson."
        )
        return finished()

    best = frozen
    try:
        for fit in adapted_fits(fitter, frozen, through, thorough=effort == "thorough"):
            best = fit
    except KeyboardInterrupt:
        notes.append("Adapting was stopped early, and the best model so far was kept.")
        with suppress(KeyboardInterrupt):  # a second one doesn't wait for the frozen lesson's last seconds
            return finished() if best is frozen else best
        return best
    if best is frozen:
        notes.append("Adapting the backbone did not help on held-out examples, so it was left as it is.")
        return finished()
    before, after = (one.held_out.evaluation for one in (frozen, best))
    gain = (
        f": the held-out F1 went from {before.overall.f1:.0f} to {after.overall.f1:.0f}"
        if before and after
        else ""
    )
    notes.append(f"The backbone was adapted{gain}.")
    return best


def _supersedes(counts: dict[str, int], domain: Domain) -> bool:
    """Statistics hold for one backbone, so a domain gives way only to a lesson that teaches it all anew."""
    more = all(counts.get(name, 0) >= one.boxes for name, one in domain.classes.items())
    return more and not any(one.marked for one in domain.negatives)
