"""The ways of learning, by name, each with its settings."""

from collections.abc import Callable

from boxgraft.defaults import EFFORTS, METHODS
from boxgraft.errors import BoxgraftError
from boxgraft.graft.lesson import graft
from boxgraft.graft.report import ClassReport, LessonReport
from boxgraft.graft.settings import GraftSettings
from boxgraft.graft.support import SupportSet
from boxgraft.hosts.base import refuse_host, speaking_of
from boxgraft.inference.model import Model
from boxgraft.papers.expandable.imprint import imprint
from boxgraft.papers.expandable.presets import Imprint
from boxgraft.settings import Changes, changed, chosen

Teacher = Callable[[Model, SupportSet], tuple[Model, LessonReport]]


def teacher(
    method: str,
    family_preset: str | None,
    preset: str | None,
    changes: Changes | None,
    steps: int | None,
    seed: int,
    effort: str = "auto",
) -> Teacher:
    """What teaches a lesson in this way. A wrong choice is refused here, before any data is read.

    `family_preset` is that of a `defrcn` base, and None for any other.
    """
    if method not in METHODS:
        raise BoxgraftError(f"there is no method {method!r}; the choice is: {', '.join(METHODS)}")
    if effort not in EFFORTS:
        raise BoxgraftError(f"there is no effort {effort!r}; the choice is: {', '.join(EFFORTS)}")
    if method == "graft":
        if preset:
            raise BoxgraftError(f"a graft has no presets, but an effort: {', '.join(EFFORTS)}")
        own = changed(GraftSettings(), changes)
        return lambda model, support: graft(
            speaking_of(model, list(support.counts)), support, own, effort, steps, seed
        )
    if effort != "auto":
        raise BoxgraftError(f"an effort is for grafts: {method} takes steps and settings")
    if method == "imprint":
        if preset:
            raise BoxgraftError("imprinting has no presets: its defaults are the paper's")
        settings = changed(changed(Imprint(), changes), None if steps is None else {"steps": steps})
        return _reporting(method, lambda model, support: imprint(model, support, settings, seed))

    from boxgraft.papers.niff import presets  # these bring timm, which is slow to import
    from boxgraft.papers.niff.finetuning import finetune
    from boxgraft.papers.niff.forging import not_for_this_family

    if family_preset is None:
        raise not_for_this_family(method)
    tuning = chosen(presets.NIFF if method == "niff" else presets.PLAIN, preset or family_preset, changes)
    if steps is not None:
        tuning = changed(tuning, {"schedule.steps": steps, "steps_by_shots": ()})
    forging = presets.FORGING.get(preset or family_preset, presets.FORGING[family_preset])
    return _reporting(method, lambda model, support: finetune(model, support, method, tuning, forging, seed))


def forge(model: Model, preset: str | None, changes: Changes | None, steps: int | None, seed: int) -> Model:
    refuse_host(model, "forge needs the statistics of a detector's own head", "`learn` needs no generator")
    from boxgraft.papers.niff.forging import rcnn_of, with_forger
    from boxgraft.papers.niff.presets import FORGING

    settings = chosen(FORGING, preset or rcnn_of(model, "forge").preset, changes)
    return with_forger(model, changed(settings, None if steps is None else {"steps": steps}), seed)


def _reporting(method: str, teach: Callable[[Model, SupportSet], Model]) -> Teacher:
    """The papers' methods hold no examples out, and know no corrections."""

    def teach_and_report(model: Model, support: SupportSet) -> tuple[Model, LessonReport]:
        if support.wrong or not support.counts:
            raise BoxgraftError(
                f"{method} learns from examples alone: give corrections in a lesson with no --method"
            )
        classes = [ClassReport(name, boxes, None, None, "") for name, boxes in support.counts.items()]
        return teach(model, support), LessonReport(classes, support.notes)

    return teach_and_report
