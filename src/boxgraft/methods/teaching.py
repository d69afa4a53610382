"""The ways of learning, by name, each with its settings."""

from collections.abc import Callable

from boxgraft.assembly.parts import Model
from boxgraft.defaults import METHODS
from boxgraft.errors import BoxgraftError
from boxgraft.hosts.protocol import Host
from boxgraft.methods.expandable.imprint import imprint
from boxgraft.methods.expandable.presets import Imprint
from boxgraft.methods.graft import graft
from boxgraft.methods.hosting import graft_beside_host, refuse_host
from boxgraft.methods.report import ClassReport, LessonReport
from boxgraft.methods.settings import Changes, changed, chosen
from boxgraft.methods.syllabus import Syllabus

Teacher = Callable[[Syllabus], tuple[Model, LessonReport]]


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
            return lambda syllabus: graft_beside_host(model, opened, syllabus, steps, seed)
        return lambda syllabus: graft(model, syllabus, steps, seed)
    refuse_host(
        model, f"{method} changes a detector's own head", "`learn --method graft` adds classes beside it"
    )
    if method == "imprint":
        if preset:
            raise BoxgraftError("imprinting has no presets: its defaults are the paper's")
        settings = changed(changed(Imprint(), changes), None if steps is None else {"steps": steps})
        return _reporting(method, lambda syllabus: imprint(model, syllabus, settings, seed))

    from boxgraft.methods.niff import presets  # these bring timm, which is slow to import
    from boxgraft.methods.niff.finetuning import finetune
    from boxgraft.methods.niff.forging import rcnn_of

    scale = rcnn_of(model, method).scale
    tuning = chosen(presets.NIFF if method == "niff" else presets.PLAIN, preset or scale, changes)
    if steps is not None:
        tuning = changed(tuning, {"schedule.steps": steps, "steps_by_shots": ()})
    forging = presets.FORGING[preset or scale]
    return _reporting(method, lambda syllabus: finetune(model, syllabus, method, tuning, forging, seed))


def forge(model: Model, preset: str | None, changes: Changes | None, steps: int | None, seed: int) -> Model:
    refuse_host(model, "forge needs the statistics of a detector's own head", "`learn` needs no generator")
    from boxgraft.methods.niff.forging import rcnn_of, with_forger
    from boxgraft.methods.niff.presets import FORGING

    settings = chosen(FORGING, preset or rcnn_of(model, "forge").scale, changes)
    return with_forger(model, changed(settings, None if steps is None else {"steps": steps}), seed)


def _reporting(method: str, teach: Callable[[Syllabus], Model]) -> Teacher:
    """The papers' methods hold no examples out, and know no corrections."""

    def teach_and_report(syllabus: Syllabus) -> tuple[Model, LessonReport]:
        if syllabus.wrong or not syllabus.counts:
            raise BoxgraftError(
                f"{method} learns from examples alone: give corrections in a lesson with no --method"
            )
        classes = [ClassReport(name, boxes, None, None, "") for name, boxes in syllabus.counts.items()]
        return teach(syllabus), LessonReport(classes, syllabus.notes)

    return teach_and_report
