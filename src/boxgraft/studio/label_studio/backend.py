"""The three routes that Label Studio calls, besides `/health`."""

import time
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from typing import Annotated, Any

from fastapi import APIRouter, Depends, Request
from pydantic import BaseModel, Field, TypeAdapter

from boxgraft.data import load_image
from boxgraft.data.images import from_bytes
from boxgraft.errors import BoxgraftError
from boxgraft.studio import lessons
from boxgraft.studio.label_studio.client import Client
from boxgraft.studio.label_studio.project import Project, Region, read_regions
from boxgraft.studio.work import Box, Work, boxes_of
from boxgraft.studio.workshop import Workshop

ANSWER_SECONDS = 20
"""No task is begun later than this in a request. Label Studio drops the whole answer after 100 seconds."""


class Annotation(BaseModel):
    id: int
    result: list[Region] = []
    was_cancelled: bool | None = None
    parent_prediction: int | None = None
    updated_at: str = ""


class Task(BaseModel):
    id: int | None = None
    data: dict[str, Any] = {}


class ExportedTask(Task):
    annotations: list[Annotation] = []


class Setup(BaseModel):
    label_config: str = Field(alias="schema")


class Version(BaseModel):
    model_version: str


class Tasks(BaseModel):
    tasks: list[Task]
    label_config: str


class Prediction(Version):
    result: list[Region]
    score: float


class Predictions(BaseModel):
    results: list[list[Prediction]] = Field(
        description="For each task, one, or none if its image can't be had or it is sent later."
    )


class ProjectInfo(BaseModel):
    id: int
    label_config: str = ""


class Event(BaseModel):
    action: str
    project: ProjectInfo | None = None
    task: Task | list[Task] = []
    annotation: Annotation | list[Annotation] = []
    annotations: list[Annotation] = []


class Received(BaseModel):
    queued: bool


class Backend:
    def __init__(self, shop: Workshop, client: Client) -> None:
        self.shop, self.client = shop, client
        # Label Studio waits a second for a webhook's answer, so the work follows it, in order.
        self._events = ThreadPoolExecutor(1)
        self._deliveries = ThreadPoolExecutor(1)
        self._waiting: dict[int, tuple[Project, Task]] = {}
        """The tasks, by id, that a request had no time for."""
        self._delivering: int | None = None

    def close(self) -> None:
        self._waiting.clear()
        self._deliveries.shutdown(cancel_futures=True)
        self._events.shutdown(cancel_futures=True)
        self.client.close()

    def predict_batch(self, project: Project, tasks: list[Task]) -> list[list[Prediction]]:
        """The tasks that there is time for. The others get theirs later, through Label Studio's API."""
        deadline = time.monotonic() + ANSWER_SECONDS
        results: list[list[Prediction]] = []
        for task in tasks:
            if results and time.monotonic() >= deadline:
                break
            if task.id is not None:
                self._waiting.pop(task.id, None)
            twice = task.id is not None and task.id == self._delivering
            results.append([] if twice else self.predict(project, task))
        if rest := tasks[len(results) :]:
            self._waiting |= {task.id: (project, task) for task in rest if task.id is not None}
            self.shop.report(
                f"Label Studio asked for {len(tasks):,} predictions at once. {len(rest):,} of them will"
                " follow one by one: keep boxgraft running, and refresh the list of tasks there to see them."
            )
            self._deliveries.submit(self._deliver).add_done_callback(self.shop.complain)
        return results + [[] for _ in rest]

    def _deliver(self) -> None:
        try:
            for id in list(self._waiting):
                self._delivering = id
                if (waiting := self._waiting.pop(id, None)) and not self.shop.stopped:
                    for prediction in self.predict(*waiting):
                        self.client.post("api/predictions/", {"task": id, **prediction.model_dump()})
        except BoxgraftError as error:
            left = len(self._waiting) + 1
            self._waiting.clear()
            raise BoxgraftError(
                f"{error}; {left:,} tasks have no prediction yet, so retrieve theirs again"
            ) from error
        finally:
            self._delivering = None

    def predict(self, project: Project, task: Task) -> list[Prediction]:
        """One task's failure costs the others nothing. It gets no prediction, so it is asked for again."""
        state = self.shop.state
        try:
            reference = project.image_of(task.data)
            image = from_bytes(self.client.image(reference), reference)
            size, found = self.shop.detecting.submit(
                lambda: ((picture := load_image(image)).size, state.detector.detect(picture))
            ).result()
        except BoxgraftError as error:
            self.shop.report(f"Label Studio's task {task.id}: {error}")
            return []
        regions = project.regions(found, *size)
        score = sum(region["score"] for region in regions) / max(len(regions), 1)
        return [Prediction(model_version=state.version, result=regions, score=score)]

    def receive(self, event: Event) -> bool:
        if event.action == "ANNOTATIONS_DELETED":
            ids = {annotation.id for annotation in event.annotations}
            return self._later(lambda: self._withdraw(ids))
        if event.action not in (
            "ANNOTATION_CREATED",
            "ANNOTATIONS_CREATED",
            "ANNOTATION_UPDATED",
            "START_TRAINING",
        ):
            return False
        if not (info := event.project):
            raise BoxgraftError("the event names no project: let the webhook send its payload")
        project = Project.of(info.label_config)
        if event.action == "START_TRAINING":
            return self._later(lambda: self._take_all(project, self._exported(info.id)))
        tasks = event.task if isinstance(event.task, list) else [event.task]
        annotations = event.annotation if isinstance(event.annotation, list) else [event.annotation]
        if len(tasks) != len(annotations):
            raise BoxgraftError("the event needs a task for each annotation")
        return self._later(lambda: self._take_all(project, zip(tasks, annotations, strict=True)))

    def _later(self, job: Callable[[], None]) -> bool:
        def then_learn() -> None:
            job()
            if lessons.untaught(self.shop.state.work, self.shop.base):
                self.shop.learn().add_done_callback(self.shop.complain)

        self._events.submit(then_learn).add_done_callback(self.shop.complain)
        return True

    def _exported(self, project: int) -> Iterable[tuple[Task, Annotation]]:
        export = self.client.get(f"api/projects/{project}/export?exportType=JSON")
        for task in TypeAdapter(list[ExportedTask]).validate_python(export):
            if done := [annotation for annotation in task.annotations if not annotation.was_cancelled]:
                yield task, max(done, key=lambda annotation: annotation.updated_at)

    def _take_all(self, project: Project, pairs: Iterable[tuple[Task, Annotation]]) -> None:
        for task, annotation in pairs:
            if self.shop.stopped:
                return
            try:
                if annotation.was_cancelled:
                    self._withdraw({annotation.id})
                else:
                    self._take(project, task, annotation)
            except BoxgraftError as error:
                self.shop.report(f"Label Studio's task {task.id}: {error}")

    def _take(self, project: Project, task: Task, annotation: Annotation) -> None:
        """Its boxes replace those of the task's earlier annotations. Boxes drawn on the page stay."""
        kept = project.own(annotation.result)
        rejected = self._rejected(project, annotation, kept)
        if not (kept or rejected or self._has(annotation.id)):
            return
        reference = project.image_of(task.data)
        photo = self.shop.folder.add_photo(reference, self.client.image(reference))
        boxes = [
            box.but(wrong=wrong, annotation=annotation.id)
            for regions, wrong in ((kept, False), (rejected, True))
            for box in boxes_of(read_regions(regions, self.shop.folder.photo(photo.id)), photo)
        ]

        def change(work: Work) -> Work:
            work = work.with_photos([photo])
            earlier = [box for box in work.photo(photo.id).boxes if box.annotation is not None]
            return work.with_boxes(photo.id, boxes, earlier, self.shop.known)

        self.shop.edit("annotations from Label Studio", change, merge=True)

    def _rejected(self, project: Project, annotation: Annotation, kept: list[Region]) -> list[Region]:
        """The pre-labels that the annotator was shown, and deleted or renamed."""
        if annotation.parent_prediction is None:
            return []

        def identity(region: Region) -> str:
            return repr((region.get("id"), region.get("value", {}).get("rectanglelabels")))

        shown = self.client.get(f"api/predictions/{annotation.parent_prediction}/")["result"]
        return [region for region in project.own(shown) if identity(region) not in set(map(identity, kept))]

    def _has(self, annotation: int) -> bool:
        return any(
            box.annotation == annotation for photo in self.shop.state.work.photos for box in photo.boxes
        )

    def _withdraw(self, ids: set[int]) -> None:
        def left(boxes: Iterable[Box]) -> tuple[Box, ...]:
            return tuple(box for box in boxes if box.annotation not in ids)

        self.shop.edit(
            "a deletion in Label Studio",
            lambda work: work.but(photos=tuple(photo.but(boxes=left(photo.boxes)) for photo in work.photos)),
        )


async def _backend(request: Request) -> Backend:
    if request.app.state.label_studio is None:
        raise BoxgraftError("start boxgraft serve with --label-studio URL, the address of Label Studio")
    return request.app.state.label_studio


Connected = Annotated[Backend, Depends(_backend)]
router = APIRouter(tags=["Label Studio"])


@router.post("/setup")
def setup(backend: Connected, body: Setup) -> Version:
    """Check a project's labelling interface. The address and token that come with it are not used."""
    Project.of(body.label_config)
    return Version(model_version=backend.shop.state.version)


@router.post("/predict")
def predict(backend: Connected, body: Tasks) -> Predictions:
    """Pre-label tasks with those of the model's classes that the project has labels for."""
    return Predictions(results=backend.predict_batch(Project.of(body.label_config), body.tasks))


@router.post("/webhook")
def webhook(backend: Connected, event: Event) -> Received:
    """Learn from an annotation, or from all of a project's on `START_TRAINING`. Other events are ignored."""
    return Received(queued=backend.receive(event))
