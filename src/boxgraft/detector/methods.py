"""The ways of learning, by name, each with its settings."""

from collections.abc import Callable

from boxgraft.defaults import METHODS
from boxgraft.errors import BoxgraftError
from boxgraft.graft.lesson import graft
from boxgraft.graft.report import ClassReport, LessonReport
from boxgraft.graft.support import SupportSet
from boxgraft.hosts.protocol import Host
from boxgraft.hosts.teaching import graft_beside_host, refuse_host
from boxgraft.inference.model import Model
from boxgraft.papers.expandable.imprint import imprint
from boxgraft.papers.expandable.presets import Imprint
from boxgraft.settings import Changes, changed, chosen

Teacher = Callable[[SupportSet], tuple[Model, LessonReport]]


def teacher(
    model: Model,
    method: str,
    preset: str | None,
    changes: Changes | None,
    steps: int | None,
    seed: int,
    opened: Host | None = None,
) -> Teacher:
    """What teaches `model` a lesson in this way. A wrong choice is refused here, before any data is read."""
    if method not in METHODS:
        raise BoxgraftError(f"there is no method {method!r}; the choice is: {', '.join(METHODS)}")
    if method == "graft":
        if preset or changes:
            raise BoxgraftError("a graft has no presets or settings: they follow from the examples")
        if model.host:
            return lambda support: graft_beside_host(model, opened, support, steps, seed)
        return lambda support: graft(model, support, steps, seed)
    refuse_host(
        model, f"{method} changes a detector's own head", "`learn --method graft` adds classes beside it"
    )
    if method == "imprint":
        if preset:
            raise BoxgraftError("imprinting has no presets: its defaults are the paper's")
        settings = changed(changed(Imprint(), changes), None if steps is None else {"steps": steps})
        return _reporting(method, lambda support: imprint(model, support, settings, seed))

    from boxgraft.papers.niff import presets  # these bring timm, which is slow to import
    from boxgraft.papers.niff.finetuning import finetune
    from boxgraft.papers.niff.forging import rcnn_of

    scale = rcnn_of(model, method).scale
    tuning = chosen(presets.NIFF if method == "niff" else presets.PLAIN, preset or scale, changes)
    if steps is not None:
        tuning = changed(tuning, {"schedule.steps": steps, "steps_by_shots": ()})
    forging = presets.FORGING[preset or scale]
    return _reporting(method, lambda support: finetune(model, support, method, tuning, forging, seed))


def forge(model: Model, preset: str | None, changes: Changes | None, steps: int | None, seed: int) -> Model:
    refuse_host(model, "forge needs the statistics of a detector's own head", "`learn` needs no generator")
    from boxgraft.papers.niff.forging import rcnn_of, with_forger
    from boxgraft.papers.niff.presets import FORGING

    settings = chosen(FORGING, preset or rcnn_of(model, "forge").scale, changes)
    return with_forger(model, changed(settings, None if steps is None else {"steps": steps}), seed)


def _reporting(method: str, teach: Callable[[SupportSet], Model]) -> Teacher:
    """The papers' methods hold no examples out, and know no corrections."""

    def teach_and_report(support: SupportSet) -> tuple[Model, LessonReport]:
        if support.wrong or not support.counts:
            raise BoxgraftError(
                f"{method} learns from examples alone: give corrections in a lesson with no --method"
            )
        classes = [ClassReport(name, boxes, None, None, "") for name, boxes in support.counts.items()]
        return teach(support), LessonReport(classes, support.notes)

    return teach_and_report
