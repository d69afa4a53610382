"""What the API answers with."""

from collections import Counter
from typing import Literal

from pydantic import BaseModel, Field

from boxgraft.output import colour_of
from boxgraft.structures import Detections
from boxgraft.studio import lessons, rounds
from boxgraft.studio.bench import State
from boxgraft.studio.sweep import Finding
from boxgraft.studio.work import Box, Corners, Photo, Verdict
from boxgraft.studio.workshop import Workshop
from boxgraft.text import printable


class Problem(BaseModel):
    detail: str = Field(description="One line that names the cause.")


class Health(BaseModel):
    status: Literal["UP"]
    model_version: str = Field(description="It changes whenever the model does.")


class Detection(BaseModel):
    name: str
    score: float
    xyxy: Corners = Field(description="Left, top, right and bottom, in pixels of the upright image.")


class Detected(BaseModel):
    model_version: str
    width: int
    height: int
    detections: list[Detection] = Field(description="The best first.")


class Class(Verdict):
    name: str
    kind: Literal["base", "taught", "untaught", "forgotten"] = Field(
        description="An untaught class has boxes, and waits for a lesson."
    )
    in_base: bool = Field(description="A base class that was given examples is of the kind taught.")
    colour: str
    examples: int
    wrong: int


class Learned(BaseModel):
    model_version: str
    classes: list[Class]
    notes: list[str]


class Progress(BaseModel):
    teaching: bool = Field(description="If not, the server is detecting in the photos.")
    improving: bool = Field(description="Whether the lesson's quick model is in use already.")
    doing: str
    done: int
    total: int = Field(description="0 if it is not known.")


class Overview(BaseModel):
    id: str = Field(description="It stays the same if the folder is moved.")
    folder: str
    base: str
    model_version: str
    photos: list[Photo]
    classes: list[Class]
    untaught: int = Field(description="The boxes added or deleted since the last lesson.")
    outcome: str = Field(description="What came of improving the last lesson.")
    skipped: dict[str, tuple[Box, ...]] = Field(
        description="By photo, the wrong boxes that lessons leave out."
    )
    undo: str | None = Field(description="What undoing would take back.")
    redo: str | None


class Found(BaseModel):
    model_version: str
    detections: list[Detection] = []
    doubts: list[float] = Field(default=[], description="For each detection, from 0 to 1.")
    problem: str | None = None


class Suggestion(BaseModel):
    photo: str
    reason: str


class Changes(BaseModel):
    revision: int = Field(description="Pass it as `after` to get only what changes from now on.")
    work: Overview | None = Field(description="Absent if it has not changed.")
    found: dict[str, Found] = Field(description="By photo.")
    progress: Progress | None
    problem: str | None = Field(description="The last failure of work in the background.")


def detections(found: Detections) -> list[Detection]:
    rows = zip(found.names, found.scores.tolist(), found.xyxy.astype(float).round(2).tolist(), strict=True)
    return [Detection(name=name, score=round(score, 4), xyxy=xyxy) for name, score, xyxy in rows]


def classes(state: State) -> list[Class]:
    work, detector = state.work, state.detector
    counts = Counter((box.name, box.wrong) for photo in work.photos for box in photo.boxes)
    kinds: dict[str, Literal["base", "taught", "untaught", "forgotten"]] = {
        **{name: "untaught" for name, wrong in counts if not wrong},
        **dict.fromkeys(detector.base_classes, "base"),
        **dict.fromkeys(detector.taught_classes, "taught"),
        **dict.fromkeys(work.forgotten, "forgotten"),
    }
    base = set(detector.base_classes)
    verdicts = lesson.verdicts if (lesson := lessons.present(work)) else {}
    return [
        Class(
            name=name,
            kind=kinds[name],
            in_base=name in base,
            colour="#{:02x}{:02x}{:02x}".format(*colour_of(name)),
            examples=counts[name, False],
            wrong=counts[name, True],
            **dict(verdicts.get(name, ()) if kinds[name] == "taught" else ()),
        )
        for name in sorted(kinds, key=str.casefold)
    ]


def _found(finding: Finding) -> Found:
    if isinstance(glance := finding.glance, str):
        return Found(model_version=finding.version, problem=glance)
    doubts = [round(doubt, 2) for doubt in glance.found_doubts]
    return Found(model_version=finding.version, detections=detections(glance.found), doubts=doubts)


def changes(shop: Workshop, after: int) -> Changes:
    with shop.lock:
        state, revision, findings = shop.state, shop.revision, dict(shop.sweep.findings)
        undo, redo = (
            steps[-1].label if steps else None for steps in (shop.history.past, shop.history.future)
        )
        round, stale = next(iter(shop.rounds.open), None), len(shop.sweep.stale(state))
        improving = not shop.rounds.awaited
    work, overview, progress = state.work, None, None
    after *= after <= revision  # It came from a server whose clock was ahead.
    if state.revision > after:
        overview = Overview(
            id=work.id,
            folder=printable(str(shop.folder.path)),
            base=work.base,
            model_version=state.version,
            photos=list(work.photos),
            classes=classes(state),
            untaught=lessons.untaught(work, state.base),
            outcome=work.lesson.outcome if work.lesson else "",
            skipped=lessons.by_photo(lessons.skipped(work, state.base)),
            undo=undo,
            redo=redo,
        )
    if round:
        progress = Progress(
            teaching=True, improving=improving, **(round.progress or rounds.Progress())._asdict()
        )
    elif stale:
        total = len(work.photos)
        progress = Progress(
            teaching=False, improving=False, doing="Detecting", done=total - stale, total=total
        )
    found = {id: _found(finding) for id, finding in findings.items() if finding.revision > after}
    return Changes(revision=revision, work=overview, found=found, progress=progress, problem=shop.problem)
